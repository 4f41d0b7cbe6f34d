#include "key_values.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <stdexcept>

#include "isa.h"
#include "memory.h"

namespace t5spec {
namespace {

// To the nearest bfloat16, and a tie to the even one.
uint16_t narrowed(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace

KeyValueStore::KeyValueStore(int layers, int heads, int head_size, bool narrow)
    : layers(layers),
      heads(heads),
      head_size(head_size),
      narrow(narrow),
      head_bytes(size_t(head_size) * (narrow ? 2 : 4)),
      key_bytes(heads * head_bytes),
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
      std::transform(from, from + count * head_size, reinterpret_cast<uint16_t*>(to), narrowed);
    } else {
      std::copy_n(from, count * head_size, reinterpret_cast<float*>(to));
    }
    to += key_bytes;
  }
}

}  // namespace t5spec
