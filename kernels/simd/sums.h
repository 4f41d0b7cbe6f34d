// The sums of a tile of floats, which stay in registers for its whole depth.
#pragma once

#include "../isa.h"
#include "vec.h"

namespace t5spec {
namespace {

// Left to itself, GCC moves the sums from register to register, and may then keep one on the
// stack, where every step waits for it.
inline void accumulate(Vec& sum, Vec input, Vec weights) {
#if defined(__AVX512F__)
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(input), "v"(weights));
#elif defined(__AVX2__)
  asm("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(input), "x"(weights));
#else
  sum = fma(input, weights, sum);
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
      const Vec input = splat(x[row * kRun]);
#pragma GCC unroll 4
      for (int v = 0; v < kPanelVecs; ++v)
        accumulate(sums_[row * kPanelVecs + v], input, weights[v]);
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
