// The tuned ops on MLX arrays. The Python class `Backend` says what each computes.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "attention.h"
#include "checks.h"
#include "matrix.h"

namespace t5spec {

mx::array take(const mx::array& table, std::vector<int> rows);

mx::array linear(const mx::array& x, std::shared_ptr<Matrix> matrix, const MaybeArray& norm,
                 float epsilon, Activation activation, const MaybeArray& residual,
                 std::vector<float> margins);

void reserve(KeyValueStore& store, int slots);

// Evaluating the result writes each row's keys and values to its slot.
mx::array write(std::shared_ptr<KeyValueStore> store, int layer, const mx::array& projected,
                std::shared_ptr<std::vector<int>> slots);

// Attention with no store, whose slots are rows.
mx::array attend(const Isa& isa, const mx::array& projected, std::shared_ptr<Layout> layout,
                 int heads, const MaybeArray& bias);

// What the attention of one decoding pass sees.
struct Pass {
  Pass(std::shared_ptr<KeyValueStore> store, Layout output, Layout source);
  // Passes that agree in this can run each other's kernels.
  std::array<int, 4> shape() const;

  std::shared_ptr<KeyValueStore> store;
  Layout output, source;
};

// With a bias it attends to the output, and without one to the source.
mx::array attend_in(const Isa& isa, const mx::array& projected, std::shared_ptr<Pass> pass,
                    int layer, const MaybeArray& bias);

// For each row: its `count` best tokens, their log-probabilities, and that of its candidate.
mx::array rank(const Isa& isa, const mx::array& logits, std::vector<int> candidates, int count);

}  // namespace t5spec
