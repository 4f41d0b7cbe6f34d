// A batch's keys and values, for all layers. It grows a block at a time, and nothing ever moves.
#pragma once

#include <memory>
#include <vector>

#include "isa.h"

namespace t5spec {

class KeyValueStore {
 public:
  // A narrow store rounds to int8, with a scale for each head.
  KeyValueStore(const Isa& isa, int layers, int heads, int head_size, bool narrow);

  int capacity() const { return blocks_.size() * kBlockSlots; }
  void reserve(int slots);

  // A block is [layer][slot]. In a slot, the values of all heads follow their keys.
  char* key(int layer, unsigned slot, int head) const {
    // Permuted: given even steps, a stride prefetcher runs on past a sequence's end.
    const unsigned index = slot % kBlockSlots, place = index * (index + 1) / 2 % kBlockSlots;
    return blocks_[slot / kBlockSlots].get() + (layer * kBlockSlots + place) * slot_bytes_ +
           head * head_bytes;
  }
  // Some heads of a projected row, whose values follow its keys likewise.
  void write(int layer, int slot, int first_head, int count, const float* projected_key) const;

  const int layers, heads, head_size;
  const bool narrow;
  const size_t head_bytes, key_bytes;

 private:
  static constexpr int kBlockSlots = 64;
  const Isa& isa_;
  const size_t slot_bytes_;
  std::vector<std::shared_ptr<char>> blocks_;
};

}  // namespace t5spec
