// The inner loops of a product whose inputs are nearly all zero.
#pragma once

#include "../isa.h"
#include "vec.h"

namespace t5spec {
namespace {

// Transposes an 8 x 8 block in registers, by zipping its rows three times.
template <class T>
void transpose_block(const T* from, size_t stride, T* to) {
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
  for (int i = 0; i < 8; ++i) __builtin_memcpy(to + i * kGroup, rows + i, sizeof(Eight));
}

template <class T>
void transpose_as(const char* source, int rows, int depth, char* strip) {
  const T* from = reinterpret_cast<const T*>(source);
  T* to = reinterpret_cast<T*>(strip);
  constexpr int kBlock = 64;
  const int whole = rows == kGroup ? depth / kBlock * kBlock : 0;
  for (int block = 0; block < whole; block += kBlock) {
    for (int row = 0; row < rows; row += 8) {
      for (size_t k = block; k < size_t(block + kBlock); k += 8) {
        transpose_block(from + size_t(row) * depth + k, depth, to + k * kGroup + row);
      }
    }
  }
  for (size_t k = whole; k < size_t(depth); ++k) {
    for (size_t row = 0; row < size_t(rows); ++row) to[k * kGroup + row] = from[row * depth + k];
  }
}

void transpose(WeightType type, const char* source, int rows, int depth, char* strip) {
  if (type == WeightType::float32) return transpose_as<uint32_t>(source, rows, depth, strip);
  if (type == WeightType::bfloat16) return transpose_as<uint16_t>(source, rows, depth, strip);
  transpose_as<uint8_t>(source, rows, depth, strip);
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

template <int kPerWord>
void sum_terms_as(const Strip& strip) {
  constexpr int kRowBytes = 4 * kGroup / kPerWord, kSums = 8, kAhead = 12;
  const auto prefetch = [&](int term) {
    if (term >= strip.count) return;
    const size_t k = strip.terms[term].index;
    for (int at = 0; at < kRowBytes; at += 64) __builtin_prefetch(strip.weights + k * kRowBytes + at);
    if (kPerWord == 4) __builtin_prefetch(strip.scales + k);
  };
  for (int term = 0; term < kAhead; ++term) prefetch(term);

  float totals[kGroup];
  for (int first = 0; first < kGroup; first += kSums * kLanes) {
    Vec sums[kSums] = {};
    for (int term = 0; term < strip.count; ++term) {
      if (first == 0) prefetch(term + kAhead);
      auto [k, input] = strip.terms[term];
      if (kPerWord == 4) input *= 0x1p-24f * __builtin_bit_cast(float, uint32_t(strip.scales[k]) << 16);
      const char* row = strip.weights + size_t(k) * kRowBytes + 4 * first / kPerWord;
#pragma GCC unroll 8
      for (int v = 0; v < kSums; ++v) {
        const Words words = load<Words>(row + v / kPerWord * sizeof(Words));
        sums[v] = fma(splat(input), unpack<kPerWord>(words, v % kPerWord), sums[v]);
      }
    }
    float strided[kSums / kPerWord][kPerWord][kLanes];
#pragma GCC unroll 8
    for (int v = 0; v < kSums; ++v) store(strided[v / kPerWord][v % kPerWord], sums[v]);
    for (int v = 0; v < kSums / kPerWord; ++v) {
      for (int lane = 0; lane < kLanes; ++lane) {
        for (int part = 0; part < kPerWord; ++part) {
          totals[first + (v * kLanes + lane) * kPerWord + part] = strided[v][part][lane];
        }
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
