// The sums of a tile of floats, which stay in registers for its whole depth.
#pragma once

#include "../isa.h"
#include "vec.h"

namespace t5spec {
namespace {

// One row's input times one row of a panel. Left to itself, GCC moves the sums from register to
// register, and may then keep one on the stack, where every step waits for it.
[[gnu::always_inline]] inline void accumulate(Vec* sums, const float& input, const Vec* weights) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  // AVX2 has no register for a second input, so none may be loaded early.
  static_assert(kPanelVecs == 2);
  Vec spread;
  asm volatile(
      "vbroadcastss %3, %2\n\t"
      "vfmadd231ps %4, %2, %0\n\t"
      "vfmadd231ps %5, %2, %1"
      : "+x"(sums[0]), "+x"(sums[1]), "=&x"(spread)
      : "m"(input), "x"(weights[0]), "x"(weights[1]));
#else
  const Vec spread = splat(input);
#pragma GCC unroll 4
  for (int v = 0; v < kPanelVecs; ++v) {
#if defined(__AVX512F__)
    asm("vfmadd231ps %2, %1, %0" : "+v"(sums[v]) : "v"(spread), "v"(weights[v]));
#else
    sums[v] = fma(spread, weights[v], sums[v]);
#endif
  }
#endif
}

template <int kRows>
class Sums {
 public:
  [[gnu::always_inline]] explicit Sums(const Tile& tile) {
#pragma GCC unroll 32
    for (int i = 0; i < kCount; ++i) sums_[i] = tile.resume ? load(tile.sums + i * kLanes) : Vec{};
  }

  // One step of depth. `x` is the first row's staged input.
  [[gnu::always_inline]] void add(const float* x, const Vec* weights) {
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
      accumulate(sums_ + row * kPanelVecs, x[row * kRun], weights);
    }
  }

  [[gnu::always_inline]] void save(const Tile& tile) const {
#pragma GCC unroll 32
    for (int i = 0; i < kCount; ++i) store(tile.sums + i * kLanes, sums_[i]);
  }

 private:
  static constexpr int kCount = kRows * kPanelVecs;
  Vec sums_[kCount];
};

}  // namespace
}  // namespace t5spec
