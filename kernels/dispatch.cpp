#include "dispatch.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace t5spec {

extern const Isa avx512_vnni, avx512, avx2_vnni, avx2, neon_dot, neon, portable;

std::vector<const Isa*> supported_isas() {
  std::vector<const Isa*> isas;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    if (__builtin_cpu_supports("avx512vnni")) isas.push_back(&avx512_vnni);
    isas.push_back(&avx512);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    unsigned features = 0, unused;
    __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
    if (features & bit_AVXVNNI) isas.push_back(&avx2_vnni);
    isas.push_back(&avx2);
  }
#elif defined(__aarch64__)
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) isas.push_back(&neon_dot);
  isas.push_back(&neon);
#endif
  isas.push_back(&portable);
  return isas;
}

// Up to Zen 2, bytes multiply no faster than floats, and a screen costs a tenth.
bool screen_pays() {
#if defined(__x86_64__)
  if (__builtin_cpu_is("amdfam17h")) return false;
#endif
  return true;
}

}  // namespace t5spec
