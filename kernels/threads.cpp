#include "threads.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace t5spec {
namespace {

// A job lasts about as long as it takes to wake a thread, so workers stay awake between the jobs
// of a translation. They sleep soon after it ends.
constexpr auto kStayAwake = std::chrono::microseconds(1500);

// Spins briefly, then offers the core to whichever thread is waiting for one.
template <class Done>
void spin_until(Done done) {
  for (int spins = 1; !done(); ++spins) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
    if (spins % 128 == 0) std::this_thread::yield();
  }
}

class Pool {
 public:
  explicit Pool(int size) : size_(size) {}

  int size() const { return size_; }

  void resize(int size) {
    std::lock_guard turn(turn_);
    size_ = size;
  }

  void run(int count, void (*call)(const void*, int), const void* task) {
    std::lock_guard turn(turn_);
    if (int(shares_.size()) != size_) replace_workers();
    call_ = call;
    task_ = task;
    const int64_t threads = shares_.size();
    for (int64_t id = 0; id < threads; ++id) {
      shares_[id].next.store(count * id / threads, std::memory_order_relaxed);
      shares_[id].end = count * (id + 1) / threads;
    }
    open_ = true;
    announce();
    work(0);
    // Nobody waits for a worker that has not turned up, which keeps shared cores usable.
    open_ = false;
    spin_until([this] { return inside_ == 0; });
  }

 private:
  struct alignas(128) Share {
    std::atomic<int> next{0};
    int end = 0;
  };

  void replace_workers() {
    stopping_ = true;
    announce();
    for (std::thread& worker : workers_) worker.join();
    workers_.clear();
    stopping_ = false;
    shares_ = std::vector<Share>(size_);
    for (int id = 1; id < size_; ++id) workers_.emplace_back([this, id] { serve(id); });
  }

  void announce() {
    ++generation_;
    if (sleepers_ > 0) {
      std::lock_guard lock(sleep_);
      wake_.notify_all();
    }
  }

  void work(size_t id) {
    for (size_t offset = 0; offset < shares_.size(); ++offset) {
      Share& share = shares_[(id + offset) % shares_.size()];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const int index = share.next.fetch_add(1, std::memory_order_relaxed);
        if (index < share.end) call_(task_, index);
      }
    }
  }

  void await_generation_after(uint64_t seen) {
    const auto announced = [&] { return generation_ != seen; };
    const auto bedtime = std::chrono::steady_clock::now() + kStayAwake;
    spin_until([&] { return announced() || std::chrono::steady_clock::now() > bedtime; });
    if (announced()) return;
    std::unique_lock lock(sleep_);
    ++sleepers_;
    wake_.wait(lock, announced);
    --sleepers_;
  }

  void serve(int id) {
    for (uint64_t seen = generation_; !stopping_; seen = generation_) {
      ++inside_;
      if (open_) work(id);
      --inside_;
      await_generation_after(seen);
    }
  }

  std::mutex turn_;  // one job at a time
  std::vector<std::thread> workers_;
  std::vector<Share> shares_ = std::vector<Share>(1);
  void (*call_)(const void*, int) = nullptr;
  const void* task_ = nullptr;
  std::atomic<int> size_, inside_{0}, sleepers_{0};
  std::atomic<bool> open_{false}, stopping_{false};
  std::atomic<uint64_t> generation_{0};
  std::mutex sleep_;
  std::condition_variable wake_;
};

// Never destroyed: MLX's own threads may still run a kernel while the process exits.
Pool& pool() {
  static Pool* instance = [] {
    // A fork leaves the workers behind, perhaps with a lock, so the child gets a new pool.
    pthread_atfork(nullptr, nullptr, [] { instance = new Pool(instance->size()); });
    return new Pool(1);
  }();
  return *instance;
}

}  // namespace

void set_thread_count(int count) { pool().resize(std::max(count, 1)); }

int thread_count() { return pool().size(); }

void run_tasks(int count, void (*call)(const void*, int), const void* task) {
  if (count > 1) return pool().run(count, call, task);
  if (count == 1) call(task, 0);
}

}  // namespace t5spec
