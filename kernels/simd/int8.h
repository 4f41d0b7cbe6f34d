// The inner loops of a matrix product in integers.
//
// A panel's word holds four successive weights. Activations get a scale and an offset for each
// group of kGroup, so that an outlier costs only its neighbours their precision.
#pragma once

#include "../isa.h"
#include "cursor.h"
#include "vec.h"

namespace t5spec {
namespace {

// x86 multiplies unsigned bytes by signed ones, and Arm signed by signed.
#if defined(__AVX2__)
constexpr int kLowestByte = 0;
#else
constexpr int kLowestByte = -128;
#endif

// Adds to each lane the four products of its bytes. Without VNNI, x86 sums them in pairs in 16
// bits first. The quantiser keeps each pair of weights small enough for that never to saturate.
inline Ints dot(Ints sums, Ints inputs, Ints weights) {
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
  // As intrinsics, these make GCC copy the sums from register to register.
#if defined(__AVX512VNNI__)
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
#else
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(inputs), "x"(weights));
#endif
  return sums;
#elif defined(__AVX512F__)
  const __m512i pairs = _mm512_maddubs_epi16((__m512i)inputs, (__m512i)weights);
  sums += (Ints)_mm512_madd_epi16(pairs, _mm512_set1_epi16(1));
  asm("" : "+v"(sums));  // keeps GCC from putting the additions off, which would spill
  return sums;
#elif defined(__AVX2__)
  const __m256i pairs = _mm256_maddubs_epi16((__m256i)inputs, (__m256i)weights);
  sums += (Ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
  asm("" : "+x"(sums));
  return sums;
#elif defined(T5SPEC_NEON) && defined(__ARM_FEATURE_DOTPROD)
  return vdotq_s32(sums, (int8x16_t)inputs, (int8x16_t)weights);
#elif defined(T5SPEC_NEON)
  const int8x16_t a = (int8x16_t)inputs, b = (int8x16_t)weights;
  return vpadalq_s16(sums,
                     vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
#else
  for (int shift = 0; shift < 32; shift += 8) {
    sums += ((Ints)((Words)inputs << shift) >> 24) * ((Ints)((Words)weights << shift) >> 24);
  }
  return sums;
#endif
}

void stage_bytes(const float* row, int depth, const float* norm, float scale, StagedGroup* staged,
                 int rows) {
  for (int first = 0; first < depth; first += kGroup, staged += rows) {
    Vec values[kGroup / kLanes], highest{}, negated_lowest{};
    for (int v = 0, k = first; v < kGroup / kLanes; ++v, k += kLanes) {
      Vec x = load_some(row + k, depth - k);
      if (norm) x = x * scale * load_some(norm + k, depth - k);
      values[v] = x;
      highest = max(x, highest);
      negated_lowest = max(-x, negated_lowest);
    }
    const float lowest = -max_lane(negated_lowest), step = (max_lane(highest) - lowest) / 255;
    const float inverse = step > 1e-30f ? 1 / step : 0;
    for (int v = 0; v < kGroup / kLanes; ++v) {
      const Ints levels = __builtin_convertvector((values[v] - lowest) * inverse + 0.5f, Ints);
      store_bytes(staged->bytes + v * kLanes, levels + kLowestByte);
    }
    staged->scale = step;
    staged->offset = lowest - kLowestByte * step;
  }
}

template <int kRows>
void multiply_bytes(const Tile& tile) {
  Cursor cursor(tile);
  if (!tile.resume) __builtin_memset(tile.sums, 0, kRows * kPanelWidth * sizeof(float));

  const StagedGroup* inputs = reinterpret_cast<const StagedGroup*>(tile.staged);
  for (int group = 0; group < tile.depth / kGroup; ++group, inputs += kRows) {
    const char* trailers = tile.trailers + group * kPanelRowBytes;
    for (int at = 0; at < kPanelRowBytes; at += kCacheLine)
      __builtin_prefetch(trailers + 2 * kPanelRowBytes + at);
    Ints dots[kRows * kPanelVecs] = {};
#pragma GCC unroll 1
    for (int k = 0; k < kGroup; k += 4, cursor.advance()) {
      Ints weights[kPanelVecs];
#pragma GCC unroll 4
      for (int v = 0; v < kPanelVecs; ++v) weights[v] = load<Ints>(cursor.words + v * sizeof(Ints));
#pragma GCC unroll 16
      for (int row = 0; row < kRows; ++row) {
        const Ints input = load<int32_t>(inputs[row].bytes + k) - Ints{};
#pragma GCC unroll 4
        for (int v = 0; v < kPanelVecs; ++v) {
          dots[row * kPanelVecs + v] = dot(dots[row * kPanelVecs + v], input, weights[v]);
        }
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < kPanelVecs; ++v) {
      const Words trailer = load<Words>(trailers + v * sizeof(Words));
      const Vec weight_scale = (Vec)(trailer & 0xffff0000u);
      const Vec weight_sum = __builtin_convertvector((Ints)(trailer << 16) >> 16, Vec);
#pragma GCC unroll 16
      for (int row = 0; row < kRows; ++row) {
        float* sum = tile.sums + row * kPanelWidth + v * kLanes;
        const Vec scaled =
            __builtin_convertvector(dots[row * kPanelVecs + v], Vec) * inputs[row].scale;
        store(sum,
              fma(fma(splat(inputs[row].offset), weight_sum, scaled), weight_scale, load(sum)));
      }
    }
  }
}

}  // namespace
}  // namespace t5spec
