#include "sparse.h"

#include <algorithm>

#include "memory.h"
#include "threads.h"

namespace t5spec {

SparseMatrix::SparseMatrix(const Isa& isa, WeightType type, const MatrixPart& part, int depth)
    : Matrix(isa, type, depth, part.outputs),
      width_(round_up(outputs, kGroup)),
      weights_(allocate_weights(depth * width_ * weight_bytes())) {
  isa.transpose(type, part.data, outputs, depth, weights_.get(), width_);
  if (!part.scales) return;
  const size_t groups = width_ / kGroup;
  scales_.resize(depth * groups);
  isa.transpose(WeightType::bfloat16, reinterpret_cast<const char*>(part.scales), groups, depth,
                reinterpret_cast<char*>(scales_.data()), groups);
}

void SparseMatrix::apply(const Linear& linear) const {
  thread_local Scratch scratch;
  const size_t stride = depth + 1;  // a row's terms, after their count
  Term* terms = reinterpret_cast<Term*>(scratch.floats(linear.rows * stride * 2));
  parallel_for(linear.rows, [&](int row) {
    Term* own = terms + row * stride;
    own->index = isa.find_terms(linear.x + size_t(row) * depth, depth, own + 1);
  });

  const int span = std::min<int>(round_up(width_ / 2, kGroup), kWidestStrip);
  parallel_for(count_of(outputs, span) * linear.rows, [&](int task) {
    const int column = task / linear.rows * span, row = task % linear.rows;
    const size_t at = size_t(row) * outputs + column;
    isa.sum_terms(type, {.terms = terms + row * stride + 1,
                         .count = terms[row * stride].index,
                         .weights = weights_.get() + column * weight_bytes(),
                         .scales = scales_.empty() ? nullptr : &scales_[column / kGroup],
                         .width = width_,
                         .residual = linear.residual ? linear.residual + at : nullptr,
                         .out = linear.out + at,
                         .columns = std::min(span, outputs - column)});
  });
}

}  // namespace t5spec
