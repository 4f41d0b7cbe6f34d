// The boundary between code built once and code built once per instruction set (simd/).
//
// Only plain data crosses it. An inline function shared with simd/ could be linked in its
// AVX-512 form and then run on a processor that has none.
#pragma once

#include <cstddef>
#include <cstdint>

namespace t5spec {

enum class WeightType { float32, bfloat16, int8 };
enum class Activation { none, relu, gelu, gelu_tanh, silu };

// Activations are staged in runs of this many values, so depths are padded to a multiple of it.
constexpr int kRun = 16;
// This many int8 weights share a scale.
constexpr int kGroup = 128;
constexpr int kWidestStrip = 4 * kGroup;
constexpr int kMaxTileSums = 12 * 32;
constexpr int kCacheLine = 64;
// A dense matrix is dealt out over this many planes. Memory delivers a quarter more to a core that
// reads several streams than to one that reads a single one.
constexpr int kPlanes = 8;

// Activations for int8 weights. Each is `offset + scale * byte`.
struct StagedGroup {
  uint8_t bytes[kGroup];
  float scale, offset;
};

// A few rows of activations times one panel of weights, summed in registers.
struct Tile {
  const float* staged;  // [depth / kRun][rows][kRun], or StagedGroups as [depth / kGroup][rows]
  const char* panel;    // in the first plane
  ptrdiff_t plane_stride;
  const char* trailers;  // for int8: [group][column], each the sum and the scale of a group
  int depth;
  float* sums;  // [rows][panel width]
  bool resume;  // add to `sums` instead of starting from zero
  const char* prefetch;
  int prefetch_step;  // bytes to advance `prefetch` for each cache line of `panel` that is read
};

// What becomes of a tile's sums.
struct Epilogue {
  Activation activation;
  bool gated;  // the first half of a panel gates the second
  const float* residual;
  float* out;
  size_t stride;
  int columns;
};

// An input that isn't zero.
struct Term {
  int index;
  float value;
};

// One row's terms times some columns of a sparse matrix, which start at a multiple of kGroup.
struct Strip {
  const Term* terms;
  int count;
  const char* weights;     // [depth][width]
  const uint16_t* scales;  // for int8: [depth][width / kGroup]
  size_t width;
  const float* residual;
  float* out;
  int columns;
};

// One query against the keys and values of one head.
struct HeadQuery {
  const float* query;
  const float* keys;
  const float* values;
  const int* slots;
  size_t slot_stride;
  int key_count;
  int head_size;
  size_t next_head;  // how far on its keys and values lie, to be fetched meanwhile; or 0
  float* scores;     // holds the position bias on entry
  float* out;
};

struct Peak {
  int index;
  float value;
  float log_sum;  // log(sum(exp(row - value)))
};

struct Isa {
  const char* name;
  int panel_width;
  int tile_rows;
  void (*interleave)(const char* const* rows, int words, char* panel, size_t plane_stride);
  void (*stage)(WeightType type, const float* row, int depth, const float* norm, float epsilon,
                float* tile, int index, int rows);
  void (*multiply)(WeightType type, int rows, const Tile& tile);
  void (*finish)(const float* sums, int rows, const Epilogue& epilogue);
  void (*transpose)(WeightType type, const char* source, int rows, int depth, char* to,
                    size_t width);
  int (*find_terms)(const float* row, int depth, Term* terms);
  void (*sum_terms)(WeightType type, const Strip& strip);
  void (*attend)(const HeadQuery& head);
  Peak (*peak)(const float* row, int size);
};

}  // namespace t5spec
