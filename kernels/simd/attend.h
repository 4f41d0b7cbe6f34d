// The inner loops of attention. A query's result doesn't depend on those that it is computed with.
#pragma once

#include "../isa.h"
#include "softmax.h"
#include "vec.h"

namespace t5spec {
namespace {

// kHeadSize is 0 where the size is known only at run time.
template <class Stored, int kHeadSize, int kQueries>
class HeadAttention {
 public:
  explicit HeadAttention(const HeadQueries& head)
      : head_(head), size_(kHeadSize ? kHeadSize : head.head_size) {}

  void run() const {
    score();
    float totals[kQueries];
    for (int q = 0; q < kQueries; ++q) totals[q] = exponentiate(q);
    for (int first = 0; first < size_; first += kVecs * kLanes) mix(first, totals);
  }

 private:
  static constexpr int kVecs = kLanes == 16 ? 4 : kQueries == 1 ? 8 : kRegisters / 8;

  float* scores(int q) const { return head_.scores + q * head_.score_stride; }
  int left_from(int i) const { return kHeadSize ? kLanes : size_ - i; }

  // Each of the 2 * key_count steps fetches a key or a value of the next head, in memory's order.
  // GCC would drop the call, which seems to do nothing, if it weren't inlined first.
  [[gnu::always_inline]] void fetch(unsigned step) const {
    if (!head_.next_head) return;
    const char* ahead = head_.keys[step / 2] + head_.next_head + step % 2 * head_.value_offset;
    for (size_t at = 0; at < size_ * sizeof(Stored); at += kCacheLine)
      __builtin_prefetch(ahead + at, 0, 2);
  }

  void score() const {
    for (int first = 0; first < head_.key_count; first += kLanes) {
      const int count = head_.key_count - first < kLanes ? head_.key_count - first : kLanes;
      Vec products[kQueries][kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        Vec sums[kQueries] = {};
        if (lane < count) {
          fetch(first + lane);
          const Stored* key = reinterpret_cast<const Stored*>(head_.keys[first + lane]);
#pragma GCC unroll 8
          for (int i = 0; i < size_; i += kLanes) {
            const Vec part = load_some(key + i, left_from(i));
#pragma GCC unroll 4
            for (int q = 0; q < kQueries; ++q) {
              const float* query = head_.queries + q * head_.query_stride;
              sums[q] = fma(load_some(query + i, left_from(i)), part, sums[q]);
            }
          }
        }
#pragma GCC unroll 4
        for (int q = 0; q < kQueries; ++q) products[q][lane] = sums[q];
      }
      for (int q = 0; q < kQueries; ++q)
        store(scores(q) + first, load(scores(q) + first) + sum_each(products[q]));
    }
  }

  // Keys that the query doesn't see get no weight. Returns the sum of the weights.
  float exponentiate(int q) const {
    const auto [first, end] = head_.seen[q];
    float* own = scores(q);
    for (int key = 0; key < first; ++key) own[key] = 0;
    for (int key = end; key < head_.key_count; ++key) own[key] = 0;
    return sum_exp(own + first, end - first, largest_of(own + first, end - first), own + first);
  }

  void mix(int first, const float* totals) const {
    Vec mixed[kQueries][kVecs] = {};
    for (int key = 0; key < head_.key_count; ++key) {
      if (first == 0) fetch(head_.key_count + key);
      const Stored* value = reinterpret_cast<const Stored*>(head_.keys[key] + head_.value_offset);
#pragma GCC unroll 8
      for (int v = 0; v < kVecs; ++v) {
        const Vec part = load_some(value + first + v * kLanes, left_from(first + v * kLanes));
#pragma GCC unroll 4
        for (int q = 0; q < kQueries; ++q)
          mixed[q][v] = fma(splat(scores(q)[key]), part, mixed[q][v]);
      }
    }
#pragma GCC unroll 4
    for (int q = 0; q < kQueries; ++q) {
      const float share = 1 / totals[q];
#pragma GCC unroll 8
      for (int v = 0; v < kVecs; ++v) {
        const int i = first + v * kLanes;
        store_some(head_.out + q * head_.out_stride + i, mixed[q][v] * share, left_from(i));
      }
    }
  }

  const HeadQueries head_;
  const int size_;
};

template <class Stored, int kQueries = kQueriesTogether>
void attend_to(const HeadQueries& head) {
  if constexpr (kQueries > 1) {
    if (head.count < kQueries) return attend_to<Stored, kQueries - 1>(head);
  }
  if (head.head_size == 64) return HeadAttention<Stored, 64, kQueries>(head).run();
  if (head.head_size == 128) return HeadAttention<Stored, 128, kQueries>(head).run();
  HeadAttention<Stored, 0, kQueries>(head).run();
}

void attend(const HeadQueries& head) {
  return head.narrow ? attend_to<uint16_t>(head) : attend_to<float>(head);
}

}  // namespace
}  // namespace t5spec
