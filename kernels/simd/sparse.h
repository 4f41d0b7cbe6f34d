// The inner loops of a product whose inputs are nearly all zero.
#pragma once

#include "../isa.h"
#include "vec.h"

namespace t5spec {
namespace {

// Transposes an 8 x 8 block in registers, by zipping its rows three times.
template <class T>
void transpose_block(const T* from, size_t stride, T* to, size_t width) {
  typedef T Eight __attribute__((vector_size(8 * sizeof(T))));
  Eight rows[8], zipped[8];
  for (int i = 0; i < 8; ++i) __builtin_memcpy(rows + i, from + i * stride, sizeof(Eight));
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 4; ++i) {
      const Eight a = rows[i], b = rows[i + 4];
      zipped[2 * i] = Eight{a[0], b[0], a[1], b[1], a[2], b[2], a[3], b[3]};
      zipped[2 * i + 1] = Eight{a[4], b[4], a[5], b[5], a[6], b[6], a[7], b[7]};
    }
    for (int i = 0; i < 8; ++i) rows[i] = zipped[i];
  }
  for (int i = 0; i < 8; ++i) __builtin_memcpy(to + i * width, rows + i, sizeof(Eight));
}

template <class T>
void transpose_as(const char* source, size_t rows, size_t depth, char* target, size_t width) {
  const T* from = reinterpret_cast<const T*>(source);
  T* to = reinterpret_cast<T*>(target);
  constexpr size_t kBlock = 64;
  for (size_t left = 0; left < depth; left += kBlock) {
    for (size_t top = 0; top < rows; top += kBlock) {
      if (left + kBlock <= depth && top + kBlock <= rows) {
        // Both matrices have rows far apart, which would evict each other from the cache.
        T block[kBlock * kBlock];
        for (size_t row = 0; row < kBlock; row += 8) {
          for (size_t k = 0; k < kBlock; k += 8) {
            transpose_block(from + (top + row) * depth + left + k, depth, block + k * kBlock + row,
                            kBlock);
          }
        }
        for (size_t k = 0; k < kBlock; ++k) {
          __builtin_memcpy(to + (left + k) * width + top, block + k * kBlock, kBlock * sizeof(T));
        }
        continue;
      }
      for (size_t k = left; k < left + kBlock && k < depth; ++k) {
        for (size_t row = top; row < top + kBlock && row < rows; ++row)
          to[k * width + row] = from[row * depth + k];
      }
    }
  }
}

void transpose(WeightType type, const char* from, int rows, int depth, char* to, size_t width) {
  if (type == WeightType::float32) return transpose_as<uint32_t>(from, rows, depth, to, width);
  if (type == WeightType::bfloat16) return transpose_as<uint16_t>(from, rows, depth, to, width);
  transpose_as<uint8_t>(from, rows, depth, to, width);
}

int find_terms(const float* row, int depth, Term* terms) {
  int count = 0;
  for (int first = 0; first < depth; first += 64) {
    uint64_t found = 0;
    for (int k = 0; k < 64; k += kLanes) {
      found |= uint64_t(nonzero_lanes(load_some(row + first + k, depth - first - k))) << k;
    }
    for (; found; found &= found - 1) {
      const int k = first + __builtin_ctzll(found);
      terms[count++] = {k, row[k]};
    }
  }
  return count;
}

// The `part`th weight in each 32-bit word. An int8 comes out 2^24 times too large.
template <int kPerWord>
inline Vec unpack(Words words, int part) {
  constexpr int kBits = 32 / kPerWord;
  const Words top = (words << (32 - kBits * (part + 1))) & (~0u << (32 - kBits));
  return kPerWord == 4 ? __builtin_convertvector((Ints)top, Vec) : (Vec)top;
}

// Adds kTerms terms to `sums`, which holds the columns of each vector of words part by part.
template <int kPerWord, int kTerms>
inline void add_terms(const Strip& strip, int first_term, Vec* sums) {
  constexpr int kBytes = 4 / kPerWord, kAhead = 16;
  const Term* terms = strip.terms + first_term;
  const char* ahead[kTerms];
  for (int i = 0; i < kTerms; ++i) {
    const int later = first_term + i + kAhead, beyond = later - strip.count;
    const Term& term = beyond < 0                  ? strip.terms[later]
                       : beyond < strip.next_count ? strip.next_terms[beyond]
                                                   : terms[i];
    ahead[i] = strip.weights + term.index * strip.width * kBytes;
    if (kPerWord == 4) __builtin_prefetch(strip.scales + term.index * strip.width / kGroup);
  }
  for (int first = 0; first < strip.columns; first += kGroup) {
    const char* rows[kTerms];
    Vec inputs[kTerms];
    for (int i = 0; i < kTerms; ++i) {
      const size_t at = terms[i].index * strip.width + first;
      rows[i] = strip.weights + at * kBytes;
      inputs[i] = splat(terms[i].value);
      if (kPerWord == 4)
        inputs[i] *=
            0x1p-24f * __builtin_bit_cast(float, uint32_t(strip.scales[at / kGroup]) << 16);
    }
    for (int at = 0; at < kGroup * kBytes; at += sizeof(Words)) {
      for (int i = 0; i < kTerms && at % kCacheLine == 0; ++i)
        __builtin_prefetch(ahead[i] + first * kBytes + at, 0, 2);
      for (int part = 0; part < kPerWord; ++part, ++sums) {
        Vec sum = *sums;
        for (int i = 0; i < kTerms; ++i)
          sum = fma(inputs[i], unpack<kPerWord>(load<Words>(rows[i] + at), part), sum);
        *sums = sum;
      }
    }
  }
}

template <int kPerWord>
void sum_terms_as(const Strip& strip) {
  constexpr int kTogether = 4;
  for (int column = 0; strip.residual && column < strip.columns; column += kCacheLine / 4)
    __builtin_prefetch(strip.residual + column);
  Vec sums[kWidestStrip / kLanes] = {};
  int term = 0;
  for (; term + kTogether <= strip.count; term += kTogether)
    add_terms<kPerWord, kTogether>(strip, term, sums);
  for (; term < strip.count; ++term) add_terms<kPerWord, 1>(strip, term, sums);

  float totals[kWidestStrip];
  for (int first = 0; first < strip.columns; first += kLanes * kPerWord) {
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int part = 0; part < kPerWord; ++part) {
        totals[first + lane * kPerWord + part] = sums[first / kLanes + part][lane];
      }
    }
  }
  for (int column = 0; column < strip.columns; column += kLanes) {
    Vec y = load(totals + column);
    if (strip.residual) y += load_some(strip.residual + column, strip.columns - column);
    store_some(strip.out + column, y, strip.columns - column);
  }
}

void sum_terms(WeightType type, const Strip& strip) {
  if (type == WeightType::float32) return sum_terms_as<1>(strip);
  if (type == WeightType::bfloat16) return sum_terms_as<2>(strip);
  sum_terms_as<4>(strip);
}

}  // namespace
}  // namespace t5spec
