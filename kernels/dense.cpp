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
      // Staggered, so that the planes don't compete for one set of the cache.
      plane_stride(round_up(panel_count * panel_bytes(padded_depth), 4096) + 4096 / kPlanes),
      planes_(allocate_weights(kPlanes * plane_stride + trailer_offset(panel_count, 0))) {
  const size_t row_bytes = size_t(padded_depth) * weight_bytes();
  const std::vector<char> zeros(row_bytes);
  std::vector<char> padded(depth == padded_depth ? 0 : isa.panel_width * row_bytes);
  std::vector<const char*> rows(isa.panel_width);
  for (int index = 0; index < panel_count; ++index) {
    for (int column = 0; column < isa.panel_width; ++column) {
      MatrixPart row = source_row(parts, index, column);
      if (row.data && depth != padded_depth) {
        std::memcpy(&padded[column * row_bytes], row.data, size_t(depth) * weight_bytes());
        row.data = &padded[column * row_bytes];
      }
      if (row.scales) write_trailers(row, index, column);
      rows[column] = row.data ? row.data : zeros.data();
    }
    isa.interleave(rows.data(), row_bytes / 4, panel(index), plane_stride);
  }
}

char* DenseMatrix::trailers(int panel, int k) const {
  return planes_.get() + kPlanes * plane_stride + trailer_offset(panel, k);
}

size_t DenseMatrix::trailer_offset(int panel, int k) const {
  if (type != WeightType::int8) return 0;
  return (size_t(panel) * padded_depth + k) / kGroup * isa.panel_width * 4;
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

void DenseMatrix::write_trailers(const MatrixPart& row, int panel, int column) const {
  for (int k = 0; k < padded_depth; k += kGroup) {
    const int8_t* group = reinterpret_cast<const int8_t*>(row.data) + k;
    const uint16_t trailer[] = {uint16_t(std::accumulate(group, group + kGroup, int16_t{})),
                                row.scales[k / kGroup]};
    std::memcpy(trailers(panel, k) + 4 * column, trailer, 4);
  }
}

}  // namespace t5spec
