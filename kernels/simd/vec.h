// A vector of floats as wide as the instruction set that this file is built for.
#pragma once

#include <cstdint>
#include <utility>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(T5SPEC_NEON)
#include <arm_neon.h>
#endif

namespace t5spec {
namespace {

// A tile's sums, one row of weights and a broadcast must fit in the registers together.
#if defined(__AVX512F__)
constexpr int kLanes = 16, kPanelVecs = 2, kTileRows = 12;
#elif defined(__AVX2__)
constexpr int kLanes = 8, kPanelVecs = 2, kTileRows = 6;
#elif defined(T5SPEC_NEON)
constexpr int kLanes = 4, kPanelVecs = 4, kTileRows = 5;
#else
constexpr int kLanes = 4, kPanelVecs = 4, kTileRows = 2;
#endif
constexpr int kRegisters = kLanes == 8 ? 16 : 32;
constexpr int kPanelWidth = kLanes * kPanelVecs, kPanelRowBytes = 4 * kPanelWidth;

using Vec = float __attribute__((vector_size(4 * kLanes)));
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));

template <class V = Vec>
inline V load(const void* from) {
  V v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

template <class V>
inline void store(void* to, V v) {
  __builtin_memcpy(to, &v, sizeof v);
}

inline Vec splat(float x) { return x - Vec{}; }

// Loads at most `count` values and fills the other lanes.
inline Vec load_some(const float* from, int count, float fill = 0) {
  if (count >= kLanes) return load(from);
  Vec v = splat(fill);
#if defined(__AVX512F__)
  if (count > 0) v = _mm512_mask_loadu_ps(v, (1 << count) - 1, from);
#else
  for (int i = 0; i < kLanes; ++i) {
    if (i < count) v[i] = from[i];
  }
#endif
  return v;
}

// Loads at most `count` integers, and zeros for the other lanes.
template <class V>
[[gnu::always_inline]] inline V load_padded(const auto* from, int count) {
  if (count >= kLanes) return load<V>(from);
  V v{};
  for (int i = 0; i < count; ++i) v[i] = from[i];
  return v;
}

// bfloat16 comes as its bits.
inline Vec load_some(const uint16_t* from, int count) {
  using Halves = uint16_t __attribute__((vector_size(2 * kLanes)));
  const Halves halves = load_padded<Halves>(from, count);
#if defined(__AVX512F__)
  return (Vec)((Words)_mm512_cvtepu16_epi32((__m256i)halves) << 16);
#elif defined(__AVX2__)
  return (Vec)((Words)_mm256_cvtepu16_epi32((__m128i)halves) << 16);
#else
  return (Vec)(__builtin_convertvector(halves, Words) << 16);
#endif
}

inline Vec load_some(const int8_t* from, int count) {
  using Bytes = int8_t __attribute__((vector_size(kLanes)));
  const Bytes bytes = load_padded<Bytes>(from, count);
#if defined(__AVX512F__)
  return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32((__m128i)bytes));
#elif defined(__AVX2__)
  return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128((int64_t)bytes)));
#else
  return __builtin_convertvector(__builtin_convertvector(bytes, Ints), Vec);
#endif
}

inline void store_some(float* to, Vec v, int count) {
  if (count >= kLanes) return store(to, v);
#if defined(__AVX512F__)
  if (count > 0) _mm512_mask_storeu_ps(to, (1 << count) - 1, v);
#else
  for (int i = 0; i < kLanes; ++i) {
    if (i < count) to[i] = v[i];
  }
#endif
}

// Stores the lowest byte of each lane.
inline void store_bytes(void* to, Ints v) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  // GCC would move them one at a time.
  const __m256i halves = _mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi32(0x0c080400));
  const __m128i upper = _mm256_extracti128_si256(halves, 1);
  store(to, _mm_cvtsi128_si64(_mm_unpacklo_epi32(_mm256_castsi256_si128(halves), upper)));
#else
  using Bytes = int8_t __attribute__((vector_size(kLanes)));
  store(to, __builtin_convertvector(v, Bytes));
#endif
}

// The build forbids implicit contraction, so that every tile shape rounds alike.
inline Vec fma(Vec a, Vec b, Vec c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fmadd_ps(a, b, c);
#elif defined(T5SPEC_NEON)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

inline Vec max(Vec a, Vec b) { return a > b ? a : b; }

inline float sum_lanes(Vec v) {
#if defined(__AVX512F__)
  return _mm512_reduce_add_ps(v);
#elif defined(__AVX2__)
  __m128 half = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
  half += _mm_movehl_ps(half, half);
  return half[0] + half[1];
#else
  return (v[0] + v[2]) + (v[1] + v[3]);
#endif
}

// Every other run of kWidth lanes of `a` and `b`, starting at lane kFirst of each.
template <int kWidth, int kFirst, int... kLane>
inline Vec alternate(Vec a, Vec b, std::integer_sequence<int, kLane...>) {
  return Vec{(kLane & kWidth ? b : a)[(kLane & ~kWidth) + kFirst]...};
}

// Lane i is the sum of the lanes of `vectors[i]`, for a third of the work of kLanes `sum_lanes`.
template <int kCount = kLanes>
inline Vec sum_each(Vec* vectors) {
  if constexpr (kCount == 1) {
    return vectors[0];
  } else {
    constexpr int kHalf = kCount / 2;
    constexpr std::make_integer_sequence<int, kLanes> lanes;
#pragma GCC unroll 8
    for (int i = 0; i < kHalf; ++i) {
      const Vec a = vectors[i], b = vectors[i + kHalf];
      vectors[i] = alternate<kHalf, 0>(a, b, lanes) + alternate<kHalf, kHalf>(a, b, lanes);
    }
    return sum_each<kHalf>(vectors);
  }
}

inline float max_lane(Vec v) {
#if defined(__AVX512F__)
  return _mm512_reduce_max_ps(v);
#elif defined(__AVX2__)
  __m128 half = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
  half = _mm_max_ps(half, _mm_movehl_ps(half, half));
  return _mm_max_ss(half, _mm_movehdup_ps(half))[0];
#else
  float largest = v[0];
  for (int i = 1; i < kLanes; ++i) largest = v[i] > largest ? v[i] : largest;
  return largest;
#endif
}

// A bit for each lane that isn't zero.
inline uint32_t nonzero_lanes(Vec v) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(v, Vec{}, _CMP_NEQ_UQ);
#elif defined(__AVX2__)
  return _mm256_movemask_ps((Vec)(v != 0));
#else
  const Ints bits = (v != 0) & Ints{1, 2, 4, 8};
  return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

// exp(x) = 2^n * exp(r) with |r| <= ln(2) / 2, to about one unit in the last place.
// Results under e^-60 become zero: products of them would be denormal, and slow.
inline Vec exp(Vec x) {
  constexpr float kSmallest = -60, kLargest = 88, kRounder = 0x1.8p23f;
  constexpr float kLn2High = 0.693359375f, kLn2Low = -2.12194440e-4f;
  const Vec clamped = -max(-max(x, splat(kSmallest)), splat(-kLargest));
  const Vec shifted = fma(clamped, splat(1.44269504f), splat(kRounder));
  const Vec n = shifted - kRounder;
  const Vec r = fma(n, splat(-kLn2Low), fma(n, splat(-kLn2High), clamped));
  constexpr float kTaylor[] = {1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, 0.5f, 1, 1};
  Vec series = splat(1.f / 5040);
  for (float coefficient : kTaylor) series = fma(series, r, splat(coefficient));
  const Vec power = (Vec)(((Words)shifted + 127) << 23);
  return x < kSmallest ? Vec{} : series * power;
}

}  // namespace
}  // namespace t5spec
