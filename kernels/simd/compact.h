// The inner loops of a product with bfloat12 or float28 weights, which encodings.h describes.
#pragma once

#include "../isa.h"
#include "cursor.h"
#include "sums.h"
#include "vec.h"

namespace t5spec {
namespace {

// The `index`th of the 4 or 8 words that 3 or 7 rows of words hold.
template <int kStored, int kRowBytes = kPanelRowBytes>
inline Words compact_word(const char* words, int index) {
  const auto row = [&](int at) { return load<Words>(words + at * kRowBytes); };
  if (index < kStored) return row(index);
  Words spare = row(kStored - 1) >> (4 * kStored - 1) ^ row(kStored - 1) << 1;
#pragma GCC unroll 6
  for (int at = 0; at < kStored - 1; ++at) spare ^= row(at) >> 4 * (at + 1);
  return spare;
}

// With AVX2, a full tile has no register to spare for the mask.
template <uint32_t kMask, int kRows>
inline Vec masked(Words words) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  if constexpr (kRows == kTileRows) {
    static constexpr Words kMasks = Words{} + kMask;
    asm("vpand %1, %0, %0" : "+x"(words) : "m"(kMasks));
    return (Vec)words;
  }
#endif
  return (Vec)(words & kMask);
}

template <WeightType kType, int kRows>
void multiply_compact(const Tile& tile) {
  constexpr bool kPaired = kType == WeightType::bfloat12;
  constexpr int kStored = kPaired ? 3 : 7;
  constexpr uint32_t kKept = ~kGap & (kPaired ? 0xffff0000 : ~0u);
  constexpr bool kHoldsPairs = kPaired && (kRows + 2) * kPanelVecs + 2 <= kRegisters;
  Sums<kRows> sums(tile);
  Cursor cursor(tile);
#pragma GCC unroll 1
  for (unsigned k = 0; k < unsigned(tile.depth); k += 8, cursor.advance<kStored>()) {
    const float* x = tile.staged + k / kRun * kRun * kRows + k % kRun;
    Words words[kPanelVecs];
#pragma GCC unroll 8
    for (int step = 0; step < 8; ++step) {
      // Keeps the compiler from holding several steps' weights, which would spill the sums.
      asm volatile("" : "+r"(cursor.words), "+r"(x));
      const bool is_low_half = kPaired && step % 2 == 0;
      Vec weights[kPanelVecs];
#pragma GCC unroll 4
      for (int v = 0; v < kPanelVecs; ++v) {
        if (is_low_half || !kHoldsPairs)
          words[v] = compact_word<kStored>(cursor.words + v * sizeof(Vec), step >> kPaired);
        weights[v] = masked<kKept, kRows>(is_low_half ? words[v] << 16 : words[v]);
      }
      sums.add(x + step, weights);
    }
  }
  sums.save(tile);
}

}  // namespace
}  // namespace t5spec
