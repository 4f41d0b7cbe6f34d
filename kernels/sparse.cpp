#include "sparse.h"

#include <algorithm>

#include "memory.h"
#include "threads.h"

namespace t5spec {
namespace {

constexpr int kRowsPerTask = 32;

}  // namespace

SparseMatrix::SparseMatrix(const Isa& isa, WeightType type, const MatrixPart& part, int depth)
    : Matrix(isa, type, depth, part.outputs),
      strip_count_(count_of(outputs, kGroup)),
      strips_(allocate_weights(strip_count_ * strip_bytes())) {
  for (int strip = 0; strip < strip_count_; ++strip) {
    isa.transpose(type, part.data + strip * strip_bytes(), std::min(kGroup, outputs - strip * kGroup),
                  depth, strips_.get() + strip * strip_bytes());
  }
  if (part.scales) scales_.assign(part.scales, part.scales + size_t(strip_count_) * depth);
}

void SparseMatrix::apply(const Linear& linear) const {
  thread_local Scratch scratch;
  const size_t stride = depth + 1;  // a row's terms, after their count
  Term* terms = reinterpret_cast<Term*>(scratch.floats(linear.rows * stride * 2));
  parallel_for(linear.rows, [&](int row) {
    Term* own = terms + row * stride;
    own->index = isa.find_terms(linear.x + size_t(row) * depth, depth, own + 1);
  });

  const int blocks = count_of(linear.rows, kRowsPerTask);
  parallel_for(strip_count_ * blocks, [&](int task) {
    const int strip = task / blocks, first = task % blocks * kRowsPerTask;
    for (int row = first; row < std::min(first + kRowsPerTask, linear.rows); ++row) {
      const size_t at = size_t(row) * outputs + strip * kGroup;
      isa.sum_terms(type, {.terms = terms + row * stride + 1,
                           .count = terms[row * stride].index,
                           .weights = strips_.get() + strip * strip_bytes(),
                           .scales = scales_.empty() ? nullptr : &scales_[size_t(strip) * depth],
                           .residual = linear.residual ? linear.residual + at : nullptr,
                           .out = linear.out + at,
                           .columns = std::min(kGroup, outputs - strip * kGroup)});
    }
  });
}

}  // namespace t5spec
