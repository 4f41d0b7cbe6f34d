// Kernels trust their arguments, so the ops that start them check every shape and index.
#pragma once

#include <optional>
#include <stdexcept>
#include <vector>

#include "primitive.h"

namespace t5spec {

using MaybeArray = std::optional<mx::array>;

inline void require(bool holds, const char* requirement) {
  if (!holds) throw std::invalid_argument(requirement);
}

inline bool is_float(const mx::array& array, size_t axes) {
  return array.dtype() == mx::float32 && array.ndim() == axes;
}

inline const float* floats(const void* data) { return static_cast<const float*>(data); }

// Appends an optional input. Returns its index, or 0 if it is absent.
inline int add_input(std::vector<mx::array>& inputs, const MaybeArray& input) {
  if (!input) return 0;
  inputs.push_back(*input);
  return inputs.size() - 1;
}

inline int checked_reach(const MaybeArray& bias, int heads) {
  require(!bias || (is_float(*bias, 2) && bias->shape(0) == heads && bias->shape(1) % 2 == 1),
          "attend needs a float32 bias of shape [heads, 2 * reach + 1]");
  return bias ? bias->shape(1) / 2 : 0;
}

}  // namespace t5spec
