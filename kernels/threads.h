// The process's one pool of worker threads.
#pragma once

#include <cstdint>

namespace t5spec {

// Cuts `size` things into the fewest, most even parts of at most `limit`.
struct Split {
  Split(int size, int limit) : size(size), count((size + limit - 1) / limit) {}
  int start(int part) const { return int64_t(size) * part / count; }
  int length(int part) const { return start(part + 1) - start(part); }
  int size, count;
};

// Counts the calling thread, which always works too.
void set_thread_count(int count);
int thread_count();

void run_tasks(int count, void (*call)(const void* task, int index), const void* task);

// Calls task(0) ... task(count - 1). Each thread takes a run of successive indices, so that it
// reads memory in order, and then helps with the others' runs.
template <class Task>
void parallel_for(int count, const Task& task) {
  run_tasks(count, [](const void* t, int index) { (*static_cast<const Task*>(t))(index); }, &task);
}

}  // namespace t5spec
