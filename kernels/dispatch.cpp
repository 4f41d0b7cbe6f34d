#include "dispatch.h"

namespace t5spec {

extern const Isa avx512, avx2, neon, portable;

std::vector<const Isa*> supported_isas() {
  std::vector<const Isa*> isas;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    isas.push_back(&avx512);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) isas.push_back(&avx2);
#elif defined(__aarch64__)
  isas.push_back(&neon);
#endif
  isas.push_back(&portable);
  return isas;
}

}  // namespace t5spec
