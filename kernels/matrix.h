// A weight matrix, packed once into the panels that simd/matmul.h reads.
#pragma once

#include <memory>
#include <vector>

#include "isa.h"

namespace t5spec {

// Row-major weights with one row per output, as checkpoints store them.
struct MatrixPart {
  const char* data;
  int outputs;
};

class Matrix {
 public:
  // The outputs of `parts` follow one another. If `gated`, the first of two parts gates the second.
  Matrix(const Isa& isa, WeightType type, const std::vector<MatrixPart>& parts, int depth,
         bool gated);

  int outputs_per_panel() const { return gated ? isa.panel_width / 2 : isa.panel_width; }
  // The size of a panel's first `k` steps of depth.
  size_t panel_bytes(int k) const { return size_t(k) * isa.panel_width * weight_bytes(); }
  const char* panel(int index) const { return panels_.get() + index * panel_bytes(padded_depth); }

  const Isa& isa;
  const WeightType type;
  const bool gated;
  const int depth, padded_depth, outputs, panel_count;

 private:
  int weight_bytes() const { return type == WeightType::float32 ? 4 : 2; }
  const char* source_row(const std::vector<MatrixPart>& parts, int panel, int column) const;

  std::shared_ptr<char> panels_;
};

}  // namespace t5spec
