// A matrix in the panels that simd/matmul.h and simd/int8.h read.
#pragma once

#include <memory>
#include <vector>

#include "matrix.h"

namespace t5spec {

class DenseMatrix : public Matrix {
 public:
  // The outputs of `parts` follow one another. If `gated`, the first of two parts gates the second.
  // An int8 group runs along a row, so the scales are [outputs][groups].
  DenseMatrix(const Isa& isa, WeightType type, const std::vector<MatrixPart>& parts, int depth,
              bool gated);

  void apply(const Linear& linear) const override;  // in product.cpp
  bool fuses() const override { return true; }

  int outputs_per_panel() const { return gated ? isa.panel_width / 2 : isa.panel_width; }
  // The size of the first `k` steps of depth: in a panel, and in a staged row of activations.
  size_t panel_bytes(int k) const;
  size_t staged_floats(int k) const;
  const char* panel(int index) const { return panels_.get() + index * panel_bytes(padded_depth); }

  const bool gated;
  const int padded_depth, panel_count;

 private:
  MatrixPart source_row(const std::vector<MatrixPart>& parts, int panel, int column) const;
  void pack_groups(const std::vector<MatrixPart>& rows, char* panel) const;

  std::shared_ptr<char> panels_;
};

}  // namespace t5spec
