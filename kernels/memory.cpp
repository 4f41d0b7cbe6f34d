#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <new>

#include "isa.h"

namespace t5spec {
namespace {

constexpr size_t kHugePage = 2 << 20;

#if defined(__SANITIZE_ADDRESS__)
// The sanitizer guards only what comes from the heap, one allocation at a time.
constexpr size_t kBlockBytes = 0;

std::shared_ptr<char> allocate(size_t bytes) {
  return {new char[bytes](), std::default_delete<char[]>()};
}
#else
constexpr size_t kBlockBytes = 32 << 20;

std::shared_ptr<char> allocate(size_t bytes) {
  const size_t length = round_up(bytes, 4096) + kHugePage;
  void* mapping = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  char* start = reinterpret_cast<char*>(round_up(reinterpret_cast<uintptr_t>(mapping), kHugePage));
  madvise(start, bytes, MADV_HUGEPAGE);
  return {start, [mapping, length](char*) { munmap(mapping, length); }};
}
#endif

}  // namespace

// Matrices smaller than a huge page share one. A block is freed with the last matrix in it.
std::shared_ptr<char> allocate_weights(size_t bytes) {
  static std::mutex mutex;
  static std::weak_ptr<char> current;
  static size_t used = 0;

  if (bytes >= kBlockBytes / 4) return allocate(bytes);
  std::lock_guard lock(mutex);
  std::shared_ptr<char> block = current.lock();
  if (!block || used + bytes > kBlockBytes) {
    current = block = allocate(kBlockBytes);
    used = 0;
  }
  char* start = block.get() + used;
  used += round_up(bytes, kCacheLine);
  return {block, start};
}

float* Scratch::floats(size_t count) {
  if (count > capacity_ || kBlockBytes == 0) {
    memory_.reset();
    capacity_ = 0;
    const size_t capacity = kBlockBytes == 0 ? count : count + count / 2;
    memory_ = allocate(capacity * sizeof(float));
    capacity_ = capacity;
  }
  return reinterpret_cast<float*>(memory_.get());
}

}  // namespace t5spec
