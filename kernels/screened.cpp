#include "screened.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "memory.h"
#include "threads.h"

namespace t5spec {
namespace {

constexpr int kSpan = 256;  // outputs in a task, whose weights stay in the L2 cache for all rows
constexpr double kUsualShare = 0.06;  // of the outputs, which the screen can't rule out

float widened(uint16_t bits) { return std::bit_cast<float>(uint32_t(bits) << 16); }

float length_from(double squares) {
  const double length = std::sqrt(squares) + 1e-15;
  return length < 1e18 ? length : INFINITY;
}

// In a cache line of bfloat16, word i holds weights i and i + 16, which widen in one step each.
void copy_row(const MatrixPart& exact, size_t row, char* to) {
  const size_t bytes = bytes_of(exact.type, exact.depth);
  const char* from = exact.data + row * bytes;
  if (exact.type == WeightType::float32) return void(std::memcpy(to, from, bytes));
  for (size_t k = 0; k < size_t(exact.depth); ++k) {
    std::memcpy(to + 2 * (k / 32 * 32 + k % 16 * 2 + k / 16 % 2), from + 2 * k, 2);
  }
}

Lengths measure(const MatrixPart& exact, const MatrixPart& likeness, size_t row) {
  const size_t first = row * exact.depth;
  const uint16_t* scales = likeness.scales + row * count_of(exact.depth, kGroup);
  double squares = 0, error_squares = 0;
  for (int k = 0; k < exact.depth; ++k) {
    const double weight = exact.type == WeightType::float32
                              ? reinterpret_cast<const float*>(exact.data)[first + k]
                              : widened(reinterpret_cast<const uint16_t*>(exact.data)[first + k]);
    const double error =
        weight - int8_t(likeness.data[first + k]) * double(widened(scales[k / kGroup]));
    squares += weight * weight;
    error_squares += error * error;
  }
  return {length_from(squares), length_from(error_squares)};
}

}  // namespace

ScreenedMatrix::ScreenedMatrix(const Isa& isa, const Form& form)
    : Matrix(isa, form),
      // Its inputs come padded.
      screen_(isa, {MatrixKind::dense, WeightType::int8, outputs, int(round_up(depth, kGroup))}),
      row_bytes_(bytes_of(type, screen_.depth)),
      rows_at_(round_up(screen_.size(), kCacheLine)),
      lengths_at_(rows_at_ + outputs * row_bytes_),
      errors_at_(lengths_at_ + outputs * sizeof(float)) {}

void ScreenedMatrix::place(std::shared_ptr<char> memory) {
  screen_.place(memory);
  Matrix::place(std::move(memory));
}

void ScreenedMatrix::fill(Parts parts) {
  screen_.fill(parts.last(1));
  for (size_t row = 0; row < size_t(outputs); ++row) {
    copy_row(parts[0], row, at(rows_at_ + row * row_bytes_));
    const Lengths lengths = measure(parts[0], parts[1], row);
    at<float>(lengths_at_)[row] = lengths.whole;
    at<float>(errors_at_)[row] = lengths.error;
  }
}

void ScreenedMatrix::apply(const Linear& linear) const {
  thread_local Scratch scratch;
  float* const inputs = scratch.floats(size_t(std::min(linear.rows, kBlockRows)) * screen_.depth);
  const Split blocks(linear.rows, kBlockRows);
  for (int index = 0; index < blocks.count; ++index) {
    const size_t first_row = blocks.start(index);
    Linear block{
        .x = inputs, .rows = blocks.length(index), .out = linear.out + first_row * outputs};
    Lengths lengths[kBlockRows];
    parallel_for(block.rows, {.bytes = 8. * block.rows * depth}, [&](int row) {
      lengths[row] = isa.normalise(linear.x + (first_row + row) * depth, depth, linear.norm,
                                   linear.epsilon, inputs + size_t(row) * screen_.depth);
    });
    if (linear.activation == Activation::relu) screen_.apply(block);
    block.activation = linear.activation;
    const Work work{.bytes = kUsualShare * block.rows * outputs * row_bytes_};
    const int span = count_of(outputs, kSpan) < work.tasks_wanted() ? kSpan / 2 : kSpan;
    parallel_for(count_of(outputs, span), work, [&](int task) {
      settle(block, lengths, task * span, std::min(span, outputs - task * span));
    });
  }
}

void ScreenedMatrix::settle(const Linear& block, const Lengths* lengths, int first_output,
                            int count) const {
  thread_local std::vector<Candidate> buffer;
  std::vector<Candidate>& candidates = buffer;
  candidates.clear();
  const bool rectified = block.activation == Activation::relu;
  int kept[kSpan], kept_count = count, distinct_count = 0;
  const char* distinct[kSpan];
  bool seen[kSpan] = {};
  if (!rectified) std::iota(kept, kept + count, 0);
  for (size_t row = 0; row < size_t(block.rows); ++row) {
    float* out = block.out + row * outputs + first_output;
    if (rectified) {
      kept_count = isa.sift({.values = out,
                             .count = count,
                             .weight_lengths = at<float>(lengths_at_) + first_output,
                             .weight_errors = at<float>(errors_at_) + first_output,
                             .row = lengths[row],
                             .rounding = (2.f * screen_.depth + 256) * 0x1p-24f},
                            kept);
    }
    for (int i : std::span(kept, kept_count)) {
      const char* weights = at(rows_at_ + (first_output + i) * row_bytes_);
      candidates.push_back({block.x + row * screen_.depth, weights, out + i});
      if (!std::exchange(seen[i], true)) distinct[distinct_count++] = weights;
    }
    while (candidates.size() % kCandidatesTogether) candidates.push_back(candidates.back());
  }
  isa.compute(type,
              {candidates.data(), int(candidates.size()), distinct, distinct_count, screen_.depth});
  if (!rectified) return;
  for (const Candidate& each : candidates) *each.out = *each.out > 0 ? *each.out : 0;
}

}  // namespace t5spec
