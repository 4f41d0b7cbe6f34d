#include "attention.h"

#include <algorithm>
#include <stdexcept>

#include "memory.h"
#include "threads.h"

namespace t5spec {
namespace {

constexpr int kQueriesPerTask = 32;

// Fills `scores` with the bias of the keys from `first_offset` after their query onwards.
void spread_bias(const float* centre, int reach, int first_offset, float* scores, int count) {
  const int near = std::clamp(-reach - first_offset, 0, count);
  const int far = std::clamp(reach - first_offset, near, count);
  std::fill(scores, scores + near, centre[-reach]);
  if (near < far) std::copy_n(centre + first_offset + near, far - near, scores + near);
  std::fill(scores + far, scores + count, centre[reach]);
}

void attend_head(const Isa& isa, const Layout& layout, const Attention& attention,
                 const Layout::Queries& queries, int head) {
  const std::vector<int>& slots = layout.key_slots[queries.sequence];
  const KeyValueStore* store = attention.store;
  const int reach = attention.reach, size = attention.head_size, inner = attention.heads * size;
  const auto query = [&](size_t row) {
    return attention.projected + row * attention.width + head * size;
  };
  const auto end_for = [&](int position) {
    return layout.causal ? position + 1 : int(slots.size());
  };
  const auto first_for = [&](int position) {
    return layout.window ? std::max(0, position + 1 - layout.window) : 0;
  };

  thread_local std::vector<const char*> key_buffer;
  thread_local std::vector<float> score_buffer;
  const size_t score_stride = round_up(slots.size(), kRun);
  key_buffer.resize(std::max(key_buffer.size(), score_stride));
  score_buffer.resize(kQueriesTogether * key_buffer.size());
  std::ranges::transform(slots, key_buffer.data(), [&](int slot) {
    return store ? store->key(attention.layer, head, slot)
                 : reinterpret_cast<const char*>(query(slot) + inner);
  });
  for (int i = 0; store && layout.causal && i < queries.count; ++i) {
    const float* key = query(queries.first_row + i) + inner;
    store->write(attention.layer, head, slots[queries.position + i], key);
  }

  const Split sets(queries.count, kQueriesTogether);
  for (int set = 0; set < sets.count; ++set) {
    const size_t row = queries.first_row + sets.start(set);
    const int position = queries.position + sets.start(set), count = sets.length(set);
    const int first = first_for(position);
    const bool fetches = set == 0 && head + 1 < attention.heads;
    HeadQueries own{.queries = query(row + layout.first_query.value_or(0)),
                    .query_stride = attention.width,
                    .count = count,
                    .keys = key_buffer.data() + first,
                    .value_offset = store ? store->key_bytes : inner * sizeof(float),
                    .narrow = store && store->narrow,
                    .key_count = end_for(position + count - 1) - first,
                    .head_size = size,
                    .next_head = fetches * (store ? store->head_stride : size * sizeof(float)),
                    .scores = score_buffer.data(),
                    .score_stride = score_stride,
                    .out = attention.out + row * inner + head * size,
                    .out_stride = size_t(inner)};
    for (int q = 0; q < count; ++q) {
      own.seen[q] = {first_for(position + q) - first, end_for(position + q) - first};
      float* scores = own.scores + q * score_stride;
      if (attention.bias) {
        const float* centre = attention.bias + head * (2 * reach + 1) + reach;
        spread_bias(centre, reach, first - position - q, scores, own.key_count);
      } else {
        std::fill_n(scores, own.key_count, 0);
      }
    }
    isa.attend(own);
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
    const int most =
        causal ? count : kQueriesPerTask;  // a causal query needs what earlier ones wrote
    for (int i = 0; i < count; i += most) {
      queries.push_back({int(sequence), row_count + i, std::min(most, count - i), position + i});
    }
    row_count += count;
    key_count += keys;
    pair_count += double(count) * keys;
  }
}

void run_attention(const Isa& isa, const Layout& layout, const Attention& attention) {
  const int heads = attention.heads;
  const int width = 2 * heads * attention.head_size;  // of a key and its value
  const Work work{layout.pair_count * width, layout.key_count * width * sizeof(float)};
  parallel_for(heads * layout.queries.size(), work, [&](int task) {
    attend_head(isa, layout, attention, layout.queries[task / heads], task % heads);
  });
}

}  // namespace t5spec
