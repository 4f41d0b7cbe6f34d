// The two users of a softmax: attention, and the choice of a token.
#pragma once

#include "../isa.h"
#include "vec.h"

namespace t5spec {
namespace {

constexpr float kMinusInfinity = -__builtin_inff();

float largest_of(const float* row, int size) {
  Vec largest = splat(kMinusInfinity);
  for (int i = 0; i < size; i += kLanes) {
    largest = max(load_some(row + i, size - i, kMinusInfinity), largest);
  }
  return max_lane(largest);
}

// Returns the sum of exp(row - shift), and writes its terms to `terms` if that is given.
float sum_exp(const float* row, int size, float shift, float* terms) {
  Vec total{};
  for (int i = 0; i < size; i += kLanes) {
    const Vec term = exp(load_some(row + i, size - i, kMinusInfinity) - shift);
    if (terms) store_some(terms + i, term, size - i);
    total += term;
  }
  return sum_lanes(total);
}

Peak peak(const float* row, int size) {
  const float largest = largest_of(row, size);
  int index = 0;
  while (index + kLanes < size &&
         nonzero_lanes(load(row + index) - largest) == (1u << kLanes) - 1) {
    index += kLanes;
  }
  while (index < size - 1 && row[index] != largest) ++index;
  return {index, largest, __builtin_logf(sum_exp(row, size, largest, nullptr))};
}

// kHeadSize is 0 where the size is known only at run time.
template <int kHeadSize>
void attend_sized(const HeadQuery& head) {
  const int size = kHeadSize ? kHeadSize : head.head_size;
  const auto fetch = [&](const float* own) {
    if (!head.next_head) return;
    for (int i = 0; i < size; i += kCacheLine / 4)
      __builtin_prefetch(own + head.next_head + i, 0, 2);
  };
  for (int key = 0; key < head.key_count; ++key) {
    const size_t at = head.slots[key] * head.slot_stride;
    fetch(head.keys + at);
    Vec products{};
#pragma GCC unroll 8
    for (int i = 0; i < size; i += kLanes) {
      products = fma(load_some(head.query + i, size - i), load_some(head.keys + at + i, size - i),
                     products);
    }
    head.scores[key] += sum_lanes(products);
  }

  const float largest = largest_of(head.scores, head.key_count);
  const float total = sum_exp(head.scores, head.key_count, largest, head.scores);

  constexpr int kVecs = kLanes == 16 ? 4 : 8;
  for (int first = 0; first < size; first += kVecs * kLanes) {
    Vec mixed[kVecs] = {};
    for (int key = 0; key < head.key_count; ++key) {
      const float* value = head.values + head.slots[key] * head.slot_stride;
      if (first == 0) fetch(value);
      const Vec weight = splat(head.scores[key]);
#pragma GCC unroll 8
      for (int v = 0; v < kVecs; ++v) {
        const int i = first + v * kLanes;
        mixed[v] = fma(weight, load_some(value + i, kHeadSize ? kLanes : size - i), mixed[v]);
      }
    }
#pragma GCC unroll 8
    for (int v = 0; v < kVecs; ++v) {
      const int i = first + v * kLanes;
      store_some(head.out + i, mixed[v] / total, size - i);
    }
  }
}

void attend(const HeadQuery& head) {
  if (head.head_size == 64) return attend_sized<64>(head);
  if (head.head_size == 128) return attend_sized<128>(head);
  attend_sized<0>(head);
}

}  // namespace
}  // namespace t5spec
