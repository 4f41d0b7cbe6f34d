// The tuned ops on MLX arrays. The Python class `Backend` says what each computes.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "attention.h"
#include "matrix.h"
#include "primitive.h"

namespace t5spec {

using MaybeArray = std::optional<mx::array>;

mx::array take(const mx::array& table, std::vector<int> rows);

mx::array linear(const mx::array& x, std::shared_ptr<Matrix> matrix, const MaybeArray& norm,
                 float epsilon, Activation activation, const MaybeArray& residual);

// An evaluated cache of the given shape. Slots beyond those of `cache` are undefined.
mx::array grow(const MaybeArray& cache, int planes, int capacity, int size);

mx::array store(const mx::array& cache, const mx::array& projected,
                std::shared_ptr<std::vector<int>> slots);

mx::array attend(const Isa& isa, const mx::array& projected, const MaybeArray& cache,
                 std::shared_ptr<Layout> layout, int heads, const MaybeArray& bias);

// For each row: its `count` best tokens, their log-probabilities, and that of its candidate.
mx::array rank(const Isa& isa, const mx::array& logits, std::vector<int> candidates, int count);

}  // namespace t5spec
