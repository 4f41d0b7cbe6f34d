// How a kernel joins MLX's lazy graph.
#pragma once

#include <functional>
#include <vector>

#include "mlx/array.h"

namespace t5spec {

namespace mx = mlx::core;

// Runs on MLX's stream thread, and gets the row-major data of the inputs and of the output.
using Kernel = std::function<void(void* const* inputs, float* out)>;

// The float32 array that `kernel` will fill when MLX evaluates it.
mx::array defer(const char* name, mx::Shape shape, std::vector<mx::array> inputs, Kernel kernel);

// The first input, as it will be after `kernel` has written to it in place.
mx::array defer_update(const char* name, std::vector<mx::array> inputs, Kernel kernel);

// The same value as `result`, computed by one primitive in place of all the pending kernels that
// lead to it. MLX's scheduler costs more per primitive than a small model's matrix product does.
mx::array fuse(const mx::array& result);

}  // namespace t5spec
