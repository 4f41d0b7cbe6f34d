#include "sparse.h"

#include <algorithm>

#include "memory.h"
#include "threads.h"

namespace t5spec {

SparseMatrix::SparseMatrix(const Isa& isa, const Form& form)
    : Matrix(isa, form),
      width_(round_up(outputs, kGroup)),
      scales_at_(bytes_of(type, depth * width_)) {}

size_t SparseMatrix::size() const {
  return scales_at_ + (type == WeightType::int8 ? depth * width_ / kGroup * sizeof(uint16_t) : 0);
}

void SparseMatrix::fill(Parts parts) {
  isa.transpose(type, parts[0].data, outputs, depth, at(0), width_);
  if (type != WeightType::int8) return;
  const size_t groups = width_ / kGroup;
  isa.transpose(WeightType::bfloat16, reinterpret_cast<const char*>(parts[0].scales), groups, depth,
                at(scales_at_), groups);
}

void SparseMatrix::apply(const Linear& linear) const {
  thread_local Scratch scratch;
  const size_t stride = depth + 1;  // a row's terms, after their count
  Term* terms = reinterpret_cast<Term*>(scratch.floats(linear.rows * stride * 2));
  parallel_for(linear.rows, {.bytes = 4. * linear.rows * depth}, [&](int row) {
    Term* own = terms + row * stride;
    own->index = isa.find_terms(linear.x + size_t(row) * depth, depth, own + 1);
  });

  size_t weights = 0;
  for (int row = 0; row < linear.rows; ++row) weights += terms[row * stride].index * width_;
  const Work work{double(weights), double(bytes_of(type, weights))};
  const int strips = count_of(work.tasks_wanted(), std::max(linear.rows, 1));
  const int span = std::min<int>(round_up(count_of(width_, strips), kGroup), kWidestStrip);
  parallel_for(count_of(outputs, span) * linear.rows, work, [&](int task) {
    const int column = task / linear.rows * span, row = task % linear.rows;
    const int next = std::min(row + 1, linear.rows - 1);
    const size_t first = size_t(row) * outputs + column;
    isa.sum_terms(type, {.terms = terms + row * stride + 1,
                         .count = terms[row * stride].index,
                         .next_terms = terms + next * stride + 1,
                         .next_count = terms[next * stride].index,
                         .weights = at(bytes_of(type, column)),
                         .scales = at<uint16_t>(scales_at_) + column / kGroup,
                         .width = width_,
                         .residual = linear.residual ? linear.residual + first : nullptr,
                         .out = linear.out + first,
                         .columns = std::min(span, outputs - column)});
  });
}

}  // namespace t5spec
