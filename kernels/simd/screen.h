// The inner loops of a screened product. screened.h has the bound and its proof.
#pragma once

#include "../isa.h"
#include "int8.h"
#include "matmul.h"
#include "vec.h"

namespace t5spec {
namespace {

// Writes the row, normalised if `norm` is given, and zeros up to a multiple of kGroup.
Lengths normalise(const float* row, int depth, const float* norm, float epsilon, float* out) {
  const float scale = norm ? inverse_rms(row, depth, epsilon) : 1;
  Vec squares{}, error_squares{};
  for (int first = 0; first < depth; first += kGroup) {
    for (int k = first; k < first + kGroup; k += kLanes) {
      const Vec x = load_some(row + k, depth - k);
      store(out + k, norm ? x * scale * load_some(norm + k, depth - k) : x);
    }
    StagedGroup staged;  // just as the screen will round them
    stage_bytes(out + first, kGroup, nullptr, 1, &staged, 1);
    float levels[kGroup];
    for (int k = 0; k < kGroup; ++k) levels[k] = uint8_t(staged.bytes[k] - kLowestByte);
    for (int k = 0; k < kGroup; k += kLanes) {
      const Vec x = load(out + first + k), bytes = load(levels + k) + float(kLowestByte);
      const Vec error = x - fma(bytes, splat(staged.scale), splat(staged.offset));
      squares = fma(x, x, squares);
      error_squares = fma(error, error, error_squares);
    }
  }
  constexpr float kUnderflow = 1e-15f;  // more than all the squares that round to zero can hide
  return {__builtin_sqrtf(sum_lanes(squares)) + kUnderflow,
          __builtin_sqrtf(sum_lanes(error_squares)) + kUnderflow};
}

// Lists the outputs that may be positive, and sets all to zero. A NaN is listed.
int sift(const Estimates& estimates, int* kept) {
  const float rounded_length = estimates.row.whole + estimates.row.error;
  const float per_error = rounded_length * (1 + estimates.rounding);
  const float per_length = estimates.row.error + rounded_length * estimates.rounding;
  int count = 0;
  for (int first = 0; first < estimates.count; first += kLanes) {
    const int left = estimates.count - first;
    const Vec bound = load_some(estimates.weight_errors + first, left) * per_error +
                      load_some(estimates.weight_lengths + first, left) * per_length;
    const Vec highest = load_some(estimates.values + first, left) + bound;
    uint32_t open = nonzero_lanes(highest < 0 ? Vec{} : splat(1));
    if (left < kLanes) open &= (1u << left) - 1;
    for (; open; open &= open - 1) kept[count++] = first + __builtin_ctz(open);
    store_some(estimates.values + first, Vec{}, left);
  }
  return count;
}

// Several at once hide the wait for each addition. None affects another's result.
template <class Stored>
void compute_as(const Candidates candidates) {
  constexpr int kTogether = kCandidatesTogether, kPerLine = kCacheLine / sizeof(Stored);
  constexpr int kWords = kCacheLine / 4;
  for (int first = 0; first < candidates.count; first += kTogether) {
    const Candidate* own = candidates.each + first;
    const char *weights[kTogether], *ahead[kTogether];
    for (int i = 0; i < kTogether; ++i) {
      const int later = first + kTogether + i;
      weights[i] = own[i].weights;
      ahead[i] =
          later < candidates.distinct_count ? candidates.distinct_weights[later] : weights[i];
    }
    Vec sums[kTogether] = {};
    const float* inputs = own->inputs;
    for (size_t at = 0; at < candidates.depth * sizeof(Stored);
         at += kCacheLine, inputs += kPerLine) {
#pragma GCC unroll 4
      for (int i = 0; i < kTogether; ++i) __builtin_prefetch(ahead[i] + at, 0, 2);
#pragma GCC unroll 8
      for (int k = 0; k < kPerLine; k += kLanes) {
        const Vec x = load(inputs + k);
#pragma GCC unroll 4
        for (int i = 0; i < kTogether; ++i) {
          constexpr WeightType kType =
              kPerLine == kWords ? WeightType::float32 : WeightType::bfloat16;
          sums[i] = fma(x, widen<kType>(weights[i] + at + k % kWords * 4, k / kWords), sums[i]);
        }
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < kTogether; ++i) *own[i].out = sum_lanes(sums[i]);
  }
}

void compute(WeightType type, const Candidates& candidates) {
  if (type == WeightType::float32) return compute_as<float>(candidates);
  compute_as<uint16_t>(candidates);
}

}  // namespace
}  // namespace t5spec
