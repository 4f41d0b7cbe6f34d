#include "attention.h"

#include <algorithm>
#include <stdexcept>

#include "threads.h"

namespace t5spec {
namespace {

constexpr int kQueriesPerTask = 32;

void attend_head(const Isa& isa, const Layout& layout, const Attention& attention,
                 const Layout::Queries& queries, int head) {
  const std::vector<int>& slots = layout.key_slots[queries.sequence];
  const KeysValues& memory = attention.memory;
  const int reach = attention.reach, size = attention.head_size;
  thread_local std::vector<float> scores;

  for (int i = 0; i < queries.count; ++i) {
    const int position = queries.position + i;
    const int end = layout.causal ? position + 1 : slots.size();
    const int first = layout.window ? std::max(0, end - layout.window) : 0;
    scores.assign(end - first, 0);
    if (attention.bias) {
      const float* bias = attention.bias + head * (2 * reach + 1) + reach;
      for (int key = first; key < end; ++key) {
        scores[key - first] = bias[std::clamp(key - position, -reach, reach)];
      }
    }
    const size_t row = queries.first_row + i;
    isa.attend({.query = attention.queries + row * attention.query_stride + head * size,
                .keys = memory.data + head * memory.head_stride,
                .values = memory.data + (attention.heads + head) * memory.head_stride,
                .slots = slots.data() + first,
                .slot_stride = memory.slot_stride,
                .key_count = end - first,
                .head_size = size,
                .next_head = i == 0 && head + 1 < attention.heads ? memory.head_stride : 0,
                .scores = scores.data(),
                .out = attention.out + (row * attention.heads + head) * size});
  }
}

}  // namespace

Layout::Layout(const std::vector<int>& query_counts, std::vector<std::vector<int>> slots,
               bool causal, int window, std::optional<int> first_query)
    : key_slots(std::move(slots)), causal(causal), window(window), first_query(first_query) {
  if (first_query && (*first_query < 0 || causal || key_slots.size() != 1)) {
    throw std::invalid_argument("a layout can skip queries only in one sequence that isn't causal");
  }
  if (query_counts.size() != key_slots.size() || window < 0 || (window && !causal)) {
    throw std::invalid_argument("a layout needs keys for each sequence, and a causal window");
  }
  for (size_t sequence = 0; sequence < key_slots.size(); ++sequence) {
    const int count = query_counts[sequence], keys = key_slots[sequence].size();
    if (count < 1 || keys < (causal ? count : 1)) {
      throw std::invalid_argument("every sequence needs a query, and every query a key");
    }
    const auto [lowest, highest] = std::ranges::minmax(key_slots[sequence]);
    if (lowest < 0) throw std::invalid_argument("a slot can't be negative");
    slot_count = std::max(slot_count, highest + 1);
    const int position = first_query.value_or(keys - count);
    for (int i = 0; i < count; i += kQueriesPerTask) {
      queries.push_back(
          {int(sequence), row_count + i, std::min(kQueriesPerTask, count - i), position + i});
    }
    row_count += count;
  }
}

void run_attention(const Isa& isa, const Layout& layout, const Attention& attention) {
  const int heads = attention.heads;
  parallel_for(heads * layout.queries.size(), [&](int task) {
    attend_head(isa, layout, attention, layout.queries[task / heads], task % heads);
  });
}

}  // namespace t5spec
