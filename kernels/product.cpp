// Divides a dense product into tiles, and those among the threads.

#include <algorithm>

#include "dense.h"
#include "memory.h"
#include "threads.h"

namespace t5spec {
namespace {

// A block of activations this large, and two slices of weights, stay in the L2 cache.
constexpr int kBlockRows = 84, kBlockDepth = 1024;
// How far a lone tile, which only waits for memory, reads ahead in each plane.
constexpr int kReadAhead = 768;

// Cuts `size` things into the fewest, most even parts of at most `limit`.
struct Split {
  Split(int size, int limit) : size(size), count(count_of(size, limit)) {}
  int start(int part) const { return int64_t(size) * part / count; }
  int length(int part) const { return start(part + 1) - start(part); }
  int size, count;
};

class Product {
 public:
  Product(const DenseMatrix& matrix, const Linear& linear)
      : matrix_(matrix),
        linear_(linear),
        isa_(matrix.isa),
        tiles_(linear.rows, isa_.tile_rows),
        blocks_(tiles_.count, kBlockRows / isa_.tile_rows),
        slice_depth_(tiles_.count == 1 ? matrix.padded_depth : kBlockDepth) {
    thread_local Scratch staged, partial;
    staged_ = staged.floats(linear.rows * matrix.staged_floats(matrix.padded_depth));
    if (slice_depth_ < matrix.padded_depth) {
      partial_ = partial.floats(size_t(linear.rows) * matrix.panel_count * isa_.panel_width);
    }
  }

  void run() const {
    parallel_for(tiles_.count, [&](int tile) { stage(tile); });
    for (int k = 0; k < matrix_.padded_depth; k += slice_depth_) {
      parallel_for(blocks_.count * matrix_.panel_count, [&](int task) {
        multiply(task / matrix_.panel_count, task % matrix_.panel_count, k);
      });
    }
  }

 private:
  float* staged_tile(int tile) const {
    return staged_ + tiles_.start(tile) * matrix_.staged_floats(matrix_.padded_depth);
  }

  void stage(int tile) const {
    const int rows = tiles_.length(tile);
    for (int row = 0; row < rows; ++row) {
      const float* x = linear_.x + size_t(tiles_.start(tile) + row) * matrix_.depth;
      isa_.stage(matrix_.type, x, matrix_.depth, linear_.norm, linear_.epsilon, staged_tile(tile),
                 row, rows);
    }
  }

  // One block of rows times the slice of one panel that starts at depth `k`.
  void multiply(int block, int panel, int k) const {
    const int depth = std::min(slice_depth_, matrix_.padded_depth - k);
    const int tile_count = blocks_.length(block);
    const char* slice = matrix_.panel(panel) + matrix_.panel_bytes(k);
    // Several tiles share the fetching of the next panel, which hides it behind their arithmetic.
    const char* ahead =
        slice + (tile_count == 1 ? kReadAhead : matrix_.panel_bytes(matrix_.padded_depth));
    const int step = count_of(kCacheLine, tile_count);

    alignas(kCacheLine) float local_sums[kMaxTileSums];
    for (int i = 0; i < tile_count; ++i, ahead += matrix_.panel_bytes(depth) / kCacheLine * step) {
      const int tile = blocks_.start(block) + i;
      const int first_row = tiles_.start(tile), rows = tiles_.length(tile);
      float* sums = partial_
                        ? partial_ + (size_t(panel) * linear_.rows + first_row) * isa_.panel_width
                        : local_sums;
      isa_.multiply(matrix_.type, rows,
                    {.staged = staged_tile(tile) + matrix_.staged_floats(k) * rows,
                     .panel = slice,
                     .plane_stride = ptrdiff_t(matrix_.plane_stride),
                     .trailers = matrix_.trailers(panel, k),
                     .depth = depth,
                     .sums = sums,
                     .resume = k > 0,
                     .prefetch = ahead,
                     .prefetch_step = step});
      if (k + depth == matrix_.padded_depth) finish(sums, first_row, rows, panel);
    }
  }

  void finish(const float* sums, int first_row, int rows, int panel) const {
    const int column = panel * matrix_.outputs_per_panel();
    const size_t at = size_t(first_row) * matrix_.outputs + column;
    isa_.finish(sums, rows,
                {.activation = linear_.activation,
                 .gated = matrix_.gated,
                 .residual = linear_.residual ? linear_.residual + at : nullptr,
                 .out = linear_.out + at,
                 .stride = size_t(matrix_.outputs),
                 .columns = std::min(matrix_.outputs_per_panel(), matrix_.outputs - column)});
  }

  const DenseMatrix& matrix_;
  const Linear& linear_;
  const Isa& isa_;
  const Split tiles_, blocks_;
  const int slice_depth_;
  float* staged_;
  float* partial_ = nullptr;
};

}  // namespace

void DenseMatrix::apply(const Linear& linear) const {
  if (linear.rows > 0) Product(*this, linear).run();
}

}  // namespace t5spec
