// A matrix for inputs that are nearly all zero, as 98% of those after T5's ReLU are.
//
// Only the weights of the other inputs are read. They are summed in the order of a dense product,
// so skipping the zeros changes no bit of the result.
#pragma once

#include <memory>
#include <vector>

#include "matrix.h"

namespace t5spec {

class SparseMatrix : public Matrix {
 public:
  // An int8 group runs down a column, so the scales are [groups][depth].
  SparseMatrix(const Isa& isa, WeightType type, const MatrixPart& part, int depth);

  void apply(const Linear& linear) const override;
  bool fuses() const override { return false; }

 private:
  const size_t width_;             // the outputs, padded
  std::shared_ptr<char> weights_;  // [depth][width]
  std::vector<uint16_t> scales_;   // [depth][groups]
};

}  // namespace t5spec
