// Training's ops on MLX arrays. passes.h says what a `gradient` does.
#pragma once

#include <memory>

#include "../checks.h"
#include "../matrix.h"

namespace t5spec::training {

// addend + left * right, and then a ReLU if it `rectifies`. One of the three sizes should be small.
mx::array product(const Isa& isa, const mx::array& left, const mx::array& right,
                  const MaybeArray& addend, bool rectifies);

// As `SparseMatrix::apply_back`.
mx::array sparse_back(std::shared_ptr<Matrix> matrix, const mx::array& x, const mx::array& gradient,
                      const mx::array& addend);

mx::array softmax(const Isa& isa, const mx::array& x);

mx::array norm(const Isa& isa, const mx::array& x, const mx::array& weight, float epsilon,
               const MaybeArray& gradient);

mx::array gate(const Isa& isa, const mx::array& gate, const mx::array& value,
               const MaybeArray& gradient);

mx::array attend(const Isa& isa, const mx::array& queries, const mx::array& keys,
                 const mx::array& values, std::vector<int> query_starts,
                 std::vector<int> key_starts, int heads, bool causal, const MaybeArray& bias,
                 const MaybeArray& gradient);

}  // namespace t5spec::training
