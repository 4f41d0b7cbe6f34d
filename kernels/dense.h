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
  // The size of the first `k` steps of depth: in one plane of a panel, and in a staged row.
  size_t panel_bytes(int k) const { return size_t(k) * weight_bytes() * isa.panel_width / kPlanes; }
  size_t staged_floats(int k) const;
  char* panel(int index) const { return planes_.get() + index * panel_bytes(padded_depth); }
  char* trailers(int panel, int k) const;

  const bool gated;
  const int padded_depth, panel_count;
  const size_t plane_stride;

 private:
  MatrixPart source_row(const std::vector<MatrixPart>& parts, int panel, int column) const;
  size_t trailer_offset(int panel, int k) const;
  void write_trailers(const MatrixPart& row, int panel, int column) const;

  std::shared_ptr<char> planes_;  // and after them, the trailers
};

}  // namespace t5spec
