#include "key_values.h"

#include <algorithm>
#include <stdexcept>

#include "memory.h"

namespace t5spec {

KeyValueStore::KeyValueStore(const Isa& isa, int layers, int heads, int head_size, bool narrow)
    : layers(layers),
      heads(heads),
      head_size(head_size),
      narrow(narrow),
      head_bytes(narrow ? head_size + sizeof(float) : head_size * sizeof(float)),
      key_bytes(heads * head_bytes),
      isa_(isa),
      // Staggered, so that the slots don't compete for one set of the cache.
      slot_bytes_(2 * key_bytes + kCacheLine) {
  if (std::min({layers, heads, head_size}) < 1) throw std::invalid_argument("the store is empty");
}

void KeyValueStore::reserve(int slots) {
  while (capacity() < slots)
    blocks_.push_back(allocate_recycled(slot_bytes_ * kBlockSlots * layers));
}

void KeyValueStore::write(int layer, int slot, int first_head, int count,
                          const float* projected_key) const {
  char* to = key(layer, slot, first_head);
  for (const float* from : {projected_key, projected_key + heads * head_size}) {
    if (narrow) {
      for (int head = 0; head < count; ++head) {
        isa_.quantize_head(from + head * head_size, head_size, to + head * head_bytes);
      }
    } else {
      std::copy_n(from, count * head_size, reinterpret_cast<float*>(to));
    }
    to += key_bytes;
  }
}

}  // namespace t5spec
