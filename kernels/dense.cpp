#include "dense.h"

#include <cstring>
#include <numeric>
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

DenseMatrix::DenseMatrix(const Isa& isa, WeightType type, const std::vector<MatrixPart>& parts,
                         int depth, bool gated)
    : Matrix(isa, type, depth, count_outputs(parts, gated)),
      gated(gated),
      padded_depth(round_up(depth, type == WeightType::int8 ? kGroup : kRun)),
      panel_count(count_of(outputs, outputs_per_panel())),
      panels_(allocate_weights(panel_count * panel_bytes(padded_depth))) {
  const size_t row_bytes = size_t(padded_depth) * weight_bytes();
  const std::vector<char> zeros(row_bytes);
  std::vector<char> padded(depth == padded_depth ? 0 : isa.panel_width * row_bytes);
  std::vector<MatrixPart> rows(isa.panel_width);
  std::vector<const char*> data(isa.panel_width);
  for (int index = 0; index < panel_count; ++index) {
    for (int column = 0; column < isa.panel_width; ++column) {
      MatrixPart& row = rows[column] = source_row(parts, index, column);
      if (!row.data) {
        row.data = zeros.data();
      } else if (depth != padded_depth) {
        std::memcpy(&padded[column * row_bytes], row.data, size_t(depth) * weight_bytes());
        row.data = &padded[column * row_bytes];
      }
      data[column] = row.data;
    }
    char* panel = panels_.get() + index * panel_bytes(padded_depth);
    if (type == WeightType::int8) {
      pack_groups(rows, panel);
    } else {
      isa.interleave(data.data(), row_bytes / 4, panel);
    }
  }
}

size_t DenseMatrix::panel_bytes(int k) const {
  const size_t column = type == WeightType::int8 ? k / kGroup * (kGroup + 4) : k * weight_bytes();
  return column * isa.panel_width;
}

size_t DenseMatrix::staged_floats(int k) const {
  return type == WeightType::int8 ? k / kGroup * sizeof(StagedGroup) / sizeof(float) : k;
}

// Has no data for the columns that pad the last panel.
MatrixPart DenseMatrix::source_row(const std::vector<MatrixPart>& parts, int panel,
                                   int column) const {
  size_t row = panel * outputs_per_panel() + column % outputs_per_panel();
  if (row >= size_t(outputs)) return {};
  if (column >= outputs_per_panel()) row += outputs;
  const MatrixPart* part = parts.data();
  for (; row >= size_t(part->outputs); ++part) row -= part->outputs;
  return {part->data + row * depth * weight_bytes(), 1,
          part->scales ? part->scales + row * (padded_depth / kGroup) : nullptr};
}

void DenseMatrix::pack_groups(const std::vector<MatrixPart>& rows, char* panel) const {
  std::vector<const char*> data(rows.size());
  for (int group = 0; group < padded_depth / kGroup; ++group, panel += panel_bytes(kGroup)) {
    for (size_t column = 0; column < rows.size(); ++column) {
      data[column] = rows[column].data + group * kGroup;
      const int8_t* weights = reinterpret_cast<const int8_t*>(data[column]);
      const uint16_t trailer[] = {uint16_t(std::accumulate(weights, weights + kGroup, 0)),
                                  rows[column].scales ? rows[column].scales[group] : uint16_t{}};
      std::memcpy(panel + kGroup * rows.size() + 4 * column, trailer, 4);
    }
    isa.interleave(data.data(), kGroup / 4, panel);
  }
}

}  // namespace t5spec
