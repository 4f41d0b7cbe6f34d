#include "threads.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

namespace t5spec {
namespace {

// A core multiplies about four times while it reads a byte. A thread that gets less than this many
// multiplications, some 2 microseconds, costs more time than it saves.
constexpr double kPerByte = 4, kLeastShare = 1 << 16;
// A job lasts about as long as it takes to wake a thread, so workers stay awake between the jobs
// of a translation, and sleep soon after it ends. If the caller waits this long, a worker has lost
// its core in mid-task, and the caller's sleep offers it another.
constexpr auto kStayAwake = std::chrono::microseconds(1500);

// A number that one thread waits on. That thread spins first, and yields now and then.
class Signal {
 public:
  int value() const { return value_; }

  void add(int amount) {
    value_ += amount;
    if (is_asleep_) syscall(SYS_futex, &value_, FUTEX_WAKE_PRIVATE, 1);
  }

  template <class Done>
  void wait(Done done) {
    if (done(value_)) return;
    const auto bedtime = std::chrono::steady_clock::now() + kStayAwake;
    for (int spins = 1; !done(value_); ++spins) {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("isb");
#endif
      if (spins % 128) continue;
      if (std::chrono::steady_clock::now() > bedtime) return sleep(done);
      std::this_thread::yield();
    }
  }

 private:
  template <class Done>
  void sleep(Done done) {
    is_asleep_ = true;
    for (int seen; !done(seen = value_);) {
      syscall(SYS_futex, &value_, FUTEX_WAIT_PRIVATE, seen, nullptr);
    }
    is_asleep_ = false;
  }

  std::atomic<int> value_{0};
  std::atomic<bool> is_asleep_{false};
};

// A job ends with its last task. Nobody waits for a worker that holds none, however late it is.
class Pool {
 public:
  explicit Pool(int size) : size_(size) {}

  int size() const { return size_; }

  void resize(int size) {
    std::lock_guard turn(turn_);
    size_ = size;
  }

  void run(int count, int wanted, void (*call)(const void*, int), const void* task) {
    std::lock_guard turn(turn_);
    if (int(shares_.size()) != size_) replace_workers();
    const uint64_t threads = std::min<int>(wanted, size_);
    call_ = call;
    task_ = task;
    threads_.store(threads, std::memory_order_relaxed);
    unfinished_.add(count);
    for (uint64_t id = 0; id < threads; ++id) {
      const uint64_t first = count * id / threads, end = count * (id + 1) / threads;
      shares_[id].range.store(end << 32 | first, std::memory_order_release);
      if (id) shares_[id].invitations.add(1);
    }
    work(0);
    unfinished_.wait([](int tasks) { return tasks == 0; });
  }

 private:
  struct alignas(128) Share {
    // Its end and its next index in one word, so that a late worker can't mix those of two jobs.
    std::atomic<uint64_t> range{0};
    Signal invitations;

    int claim() {  // an index, or -1
      const auto has_more = [](uint64_t word) { return uint32_t(word) < word >> 32; };
      if (!has_more(range.load(std::memory_order_relaxed))) return -1;
      const uint64_t word = range.fetch_add(1, std::memory_order_acquire);
      return has_more(word) ? int(word) : -1;
    }
  };

  void replace_workers() {
    stopping_ = true;
    for (Share& share : shares_) share.invitations.add(1);
    for (std::thread& worker : workers_) worker.join();
    workers_.clear();
    stopping_ = false;
    shares_ = std::vector<Share>(size_);
    threads_ = 0;
    for (int id = 1; id < size_; ++id) workers_.emplace_back([this, id] { serve(id); });
  }

  void work(int id) {
    const int threads = threads_.load(std::memory_order_relaxed);
    for (int offset = 0; offset < threads; ++offset) {
      Share& share = shares_[(id + offset) % threads];
      int done = 0;
      for (int index; (index = share.claim()) >= 0; ++done) call_(task_, index);
      if (done) unfinished_.add(-done);
    }
  }

  void serve(int id) {
    Signal& invitations = shares_[id].invitations;
    for (int seen = 0; !stopping_; work(id)) {
      invitations.wait([&](int now) { return now != seen; });
      seen = invitations.value();
    }
  }

  std::mutex turn_;  // one job at a time
  std::vector<std::thread> workers_;
  std::vector<Share> shares_ = std::vector<Share>(1);
  void (*call_)(const void*, int) = nullptr;
  const void* task_ = nullptr;
  std::atomic<int> size_, threads_{0};
  std::atomic<bool> stopping_{false};
  alignas(128) Signal unfinished_;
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

int Work::threads() const {
  return std::clamp<double>((multiplications + kPerByte * bytes) / kLeastShare, 1, thread_count());
}

void set_thread_count(int count) { pool().resize(std::max(count, 1)); }

int thread_count() { return pool().size(); }

void run_tasks(int count, Work work, void (*call)(const void*, int), const void* task) {
  const int threads = std::min(count, work.threads());
  if (threads > 1) return pool().run(count, threads, call, task);
  for (int index = 0; index < count; ++index) call(task, index);
}

}  // namespace t5spec
