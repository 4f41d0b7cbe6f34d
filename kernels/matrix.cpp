#include "matrix.h"

#include <cstring>
#include <stdexcept>

#include "memory.h"

namespace t5spec {
namespace {

int count_outputs(const std::vector<MatrixPart>& parts, bool gated) {
  if (gated && (parts.size() != 2 || parts[0].outputs != parts[1].outputs)) {
    throw std::invalid_argument("a gated matrix needs two parts of one shape");
  }
  int outputs = 0;
  for (const MatrixPart& part : parts) outputs += part.outputs;
  return gated ? outputs / 2 : outputs;
}

}  // namespace

Matrix::Matrix(const Isa& isa, WeightType type, const std::vector<MatrixPart>& parts, int depth,
               bool gated)
    : isa(isa),
      type(type),
      gated(gated),
      depth(depth),
      padded_depth(round_up(depth, kRun)),
      outputs(count_outputs(parts, gated)),
      panel_count(count_of(outputs, outputs_per_panel())),
      panels_(allocate_weights(panel_count * panel_bytes(padded_depth))) {
  const size_t row_bytes = size_t(padded_depth) * weight_bytes();
  const std::vector<char> zeros(row_bytes);
  std::vector<char> padded(depth == padded_depth ? 0 : isa.panel_width * row_bytes);
  std::vector<const char*> rows(isa.panel_width);
  for (int index = 0; index < panel_count; ++index) {
    for (int column = 0; column < isa.panel_width; ++column) {
      const char* row = source_row(parts, index, column);
      if (row && depth != padded_depth) {
        char* copy = &padded[column * row_bytes];
        std::memcpy(copy, row, size_t(depth) * weight_bytes());
        row = copy;
      }
      rows[column] = row ? row : zeros.data();
    }
    isa.interleave(rows.data(), row_bytes / 4, panels_.get() + index * panel_bytes(padded_depth));
  }
}

// Null for the columns that pad the last panel.
const char* Matrix::source_row(const std::vector<MatrixPart>& parts, int panel, int column) const {
  int row = panel * outputs_per_panel() + column % outputs_per_panel();
  if (row >= outputs) return nullptr;
  if (column >= outputs_per_panel()) row += outputs;
  const MatrixPart* part = parts.data();
  for (; row >= part->outputs; ++part) row -= part->outputs;
  return part->data + size_t(row) * depth * weight_bytes();
}

}  // namespace t5spec
