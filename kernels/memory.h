// Where weights and temporary values live.
#pragma once

#include <cstddef>
#include <memory>

namespace t5spec {

constexpr size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }
constexpr int count_of(size_t size, size_t unit) { return (size + unit - 1) / unit; }

// Zeroed memory on huge pages, which spare the TLB while weights stream through the core.
std::shared_ptr<char> allocate_weights(size_t bytes);

// Memory on huge pages, with any contents. A little of what is freed is kept for the next call,
// since fresh pages cost a short sentence a few percent of its time.
std::shared_ptr<char> allocate_recycled(size_t bytes);

// The start of an open file, read-only, and on huge pages if its file system has them.
std::shared_ptr<char> map_file(int descriptor, size_t bytes);

// Brings the first bytes of a mapped file into reach on a thread of its own. Otherwise the first
// translation stops at every page, or waits for the disk.
void fault_in(std::weak_ptr<char> mapping, size_t bytes);

// A buffer that is reused from call to call, so that it stays mapped and often cached.
class Scratch {
 public:
  // Earlier contents are lost.
  float* floats(size_t count);

 private:
  std::shared_ptr<char> memory_;
  size_t capacity_ = 0;
};

}  // namespace t5spec
