// A batch's keys and values, for all layers. It grows a block at a time, and nothing ever moves.
#pragma once

#include <memory>
#include <vector>

namespace t5spec {

class KeyValueStore {
 public:
  // A narrow store rounds to bfloat16.
  KeyValueStore(int layers, int heads, int head_size, bool narrow);

  int capacity() const { return blocks_.size() * kBlockSlots; }
  void reserve(int slots);

  // A block is [layer][head][slot], and each key is followed by its value.
  char* key(int layer, int head, unsigned slot) const {
    return blocks_[slot / kBlockSlots].get() + (size_t(layer) * heads + head) * head_stride +
           slot % kBlockSlots * 2 * key_bytes;
  }
  // In a projected row, the values of all heads follow their keys.
  void write(int layer, int head, int slot, const float* projected_key) const;

  const int layers, heads, head_size;
  const bool narrow;
  const size_t key_bytes, head_stride;

 private:
  static constexpr int kBlockSlots = 64;
  std::vector<std::shared_ptr<char>> blocks_;
};

}  // namespace t5spec
