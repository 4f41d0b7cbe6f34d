// How a kernel joins MLX's lazy graph, and how many run as one.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "mlx/array.h"

namespace t5spec {

namespace mx = mlx::core;

// What a kernel needs beside arrays, if that changes from one run of a program to the next.
using Context = std::shared_ptr<void>;

// Gets the row-major data of the inputs, followed by the context, and that of the output.
using Kernel = std::function<void(void* const* inputs, float* out)>;

// The float32 array that `kernel` will fill when MLX evaluates it.
mx::array defer(const char* name, mx::Shape shape, std::vector<mx::array> inputs, Kernel kernel,
                Context context = nullptr);

// The pending kernels that lead to an array, to be run on the caller's thread. MLX's scheduler
// costs more for each than a small model's matrix product does, and so does building their graph
// again.
class Program {
 public:
  // `argument`, if given, is an array on the way to `result` that each run replaces.
  Program(const mx::array& result, const mx::array* argument);

  // An argument comes with a context, which replaces that of every kernel.
  mx::array run(const mx::array* argument = nullptr, void* context = nullptr) const;

 private:
  struct Value {
    std::shared_ptr<Kernel> kernel;  // null for an input of the program
    Context context;
    std::vector<int> arguments;
    size_t size = 0;
    size_t place = 0;  // an index into the inputs, or an offset into the scratch
    int last_use = 0;
  };

  int add(const mx::array& array, std::unordered_map<uintptr_t, int>& seen);
  void assign_buffers();

  std::vector<Value> values_;  // in dependency order. Their results share a few reused buffers.
  std::vector<mx::array> inputs_;
  mx::Shape shape_;
  size_t scratch_size_ = 0;
};

// `result`, computed now if kernels lead to it.
mx::array fuse(const mx::array& result);

}  // namespace t5spec
