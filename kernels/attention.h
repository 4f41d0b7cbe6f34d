// Attention over sequences of different lengths, with no padding.
#pragma once

#include <optional>
#include <vector>

#include "isa.h"
#include "key_values.h"

namespace t5spec {

// Which keys each query sees. The Python class `Layout` describes the arguments.
struct Layout {
  Layout(const std::vector<int>& query_counts, std::vector<std::vector<int>> key_slots, bool causal,
         int window, std::optional<int> first_query = {});

  // A few successive queries of one sequence: with some heads, the unit of work.
  struct Queries {
    int sequence, first_row, count;
    int position;  // of the first query, among the sequence's keys
  };

  std::vector<std::vector<int>> key_slots;
  std::vector<Queries> queries;
  bool causal;
  int window;  // 0 for none
  std::optional<int> first_query;
  int row_count = 0, slot_count = 0;
  double key_count = 0, pair_count = 0;  // of all sequences; a pair is a query and a key
};

struct Attention {
  const float* projected;  // a row for each query, which may hold its key and its value too
  size_t width;
  // Without a store, the slots are rows of `projected`. With one, a causal layout's keys and values
  // are written to it first.
  const KeyValueStore* store;
  int layer;
  int heads, head_size;
  const float* bias;  // [heads][2 * reach + 1], by key position minus query position; or null
  int reach;
  float* out;
};

void run_attention(const Isa& isa, const Layout& layout, const Attention& attention);

}  // namespace t5spec
