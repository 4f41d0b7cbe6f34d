#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>
#include <vector>

#include "isa.h"

namespace t5spec {
namespace {

constexpr size_t kHugePage = 2 << 20;

// Anonymous memory that starts at a huge page.
std::shared_ptr<char> map_aligned(size_t bytes, int protection) {
  const size_t length = round_up(bytes, 4096) + kHugePage;
  void* mapping = mmap(nullptr, length, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  char* start = reinterpret_cast<char*>(round_up(reinterpret_cast<uintptr_t>(mapping), kHugePage));
  return {start, [mapping, length](char*) { munmap(mapping, length); }};
}

#if defined(__SANITIZE_ADDRESS__)
// The sanitizer guards only what comes from the heap, one allocation at a time.
constexpr size_t kSpareBytes = 0;

std::shared_ptr<char> allocate(size_t bytes) {
  return {new char[bytes](), std::default_delete<char[]>()};
}
#else
constexpr size_t kSpareBytes = 64 << 20;

std::shared_ptr<char> allocate(size_t bytes) {
  std::shared_ptr<char> memory = map_aligned(bytes, PROT_READ | PROT_WRITE);
  madvise(memory.get(), bytes, MADV_HUGEPAGE);
  return memory;
}
#endif

class Spares {
 public:
  std::shared_ptr<char> take(size_t bytes) {
    std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(spares_, bytes, &Spare::bytes);
    if (found == spares_.end()) return allocate(bytes);
    std::shared_ptr<char> memory = std::move(found->memory);
    spares_.erase(found);
    held_ -= bytes;
    return memory;
  }

  void put(std::shared_ptr<char> memory, size_t bytes) {
    std::lock_guard lock(mutex_);
    spares_.push_back({std::move(memory), bytes});
    for (held_ += bytes; held_ > kSpareBytes; spares_.erase(spares_.begin())) {
      held_ -= spares_.front().bytes;
    }
  }

 private:
  struct Spare {
    std::shared_ptr<char> memory;
    size_t bytes;
  };
  std::mutex mutex_;
  std::vector<Spare> spares_;
  size_t held_ = 0;
};

}  // namespace

std::shared_ptr<char> allocate_weights(size_t bytes) { return allocate(bytes); }

std::shared_ptr<char> allocate_recycled(size_t bytes) {
  static Spares* spares = new Spares;  // never destroyed, since MLX's threads may outlive it
  const std::shared_ptr<char> memory = spares->take(bytes);
  return {memory.get(), [memory, bytes](char*) { spares->put(memory, bytes); }};
}

std::shared_ptr<char> map_file(int descriptor, size_t bytes) {
  std::shared_ptr<char> memory = map_aligned(bytes, PROT_NONE);
  if (mmap(memory.get(), bytes, PROT_READ, MAP_SHARED | MAP_FIXED, descriptor, 0) == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category());
  }
  madvise(memory.get(), bytes, MADV_HUGEPAGE);
  return memory;
}

void fault_in(std::weak_ptr<char> mapping, size_t bytes) {
  constexpr int kPopulateRead = 22;  // MADV_POPULATE_READ, which Linux has had since 5.14
  std::thread([=] {
    // A page at a time, since other threads can't map memory meanwhile.
    for (size_t at = 0; at < bytes; at += kHugePage) {
      const std::shared_ptr<char> memory = mapping.lock();
      if (!memory || madvise(memory.get() + at, std::min(kHugePage, bytes - at), kPopulateRead)) {
        return;
      }
    }
  }).detach();
}

float* Scratch::floats(size_t count) {
  if (count > capacity_ || kSpareBytes == 0) {
    memory_.reset();
    capacity_ = 0;
    const size_t capacity = kSpareBytes == 0 ? count : count + count / 2;
    memory_ = allocate(capacity * sizeof(float));
    capacity_ = capacity;
  }
  return reinterpret_cast<float*>(memory_.get());
}

}  // namespace t5spec
