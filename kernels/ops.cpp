#include "ops.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>

#include "mlx/stream.h"
#include "threads.h"

namespace t5spec {
namespace {

// Kernels trust their arguments, so every shape and index is checked here.
void require(bool holds, const char* requirement) {
  if (!holds) throw std::invalid_argument(requirement);
}

bool is_float(const mx::array& array, size_t axes) {
  return array.dtype() == mx::float32 && array.ndim() == axes;
}

bool all_below(const std::vector<int>& indices, int limit) {
  return std::ranges::all_of(indices, [=](int index) { return index >= 0 && index < limit; });
}

const float* floats(const void* data) { return static_cast<const float*>(data); }

// Appends an optional input. Returns its index, or 0 if it is absent.
int add_input(std::vector<mx::array>& inputs, const MaybeArray& input) {
  if (!input) return 0;
  inputs.push_back(*input);
  return inputs.size() - 1;
}

// The indices of the `count` highest scores, highest first. Of equal ones, the earlier wins.
std::vector<int> highest(const float* scores, int size, int count) {
  std::vector<int> best;
  const auto enter = [&](int index) {
    const auto is_lower = [&](int other) { return scores[other] < scores[index]; };
    best.insert(std::ranges::find_if(best, is_lower), index);
  };
  for (int index = 0; index < count; ++index) enter(index);
  float lowest = scores[best.back()];
  for (int index = count; index < size; ++index) {
    if (scores[index] > lowest) [[unlikely]] {
      enter(index);
      best.pop_back();
      lowest = scores[best.back()];
    }
  }
  return best;
}

}  // namespace

mx::array take(const mx::array& table, std::vector<int> rows) {
  const bool narrow = table.dtype() == mx::bfloat16;
  require(table.ndim() == 2 && (narrow || is_float(table, 2)), "take needs a matrix of floats");
  require(all_below(rows, table.shape(0)), "take got a row that is out of range");
  const size_t width = table.shape(1);
  mx::Shape shape{int(rows.size()), int(width)};
  return defer("Take", shape, {table}, [=, rows = std::move(rows)](void* const* in, float* out) {
    for (size_t row : rows) {
      if (narrow) {
        const uint16_t* from = static_cast<const uint16_t*>(in[0]) + row * width;
        for (size_t i = 0; i < width; ++i) out[i] = std::bit_cast<float>(uint32_t(from[i]) << 16);
      } else {
        std::copy_n(floats(in[0]) + row * width, width, out);
      }
      out += width;
    }
  });
}

mx::array linear(const mx::array& x, std::shared_ptr<Matrix> matrix, const MaybeArray& norm,
                 float epsilon, Activation activation, const MaybeArray& residual) {
  require(is_float(x, 2) && x.shape(1) == matrix->depth, "linear needs float32 [rows, depth]");
  const int rows = x.shape(0);
  const mx::Shape shape{rows, matrix->outputs};
  require(!norm || (is_float(*norm, 1) && norm->shape(0) == matrix->depth),
          "linear needs a float32 norm weight for each input");
  require(!residual || (is_float(*residual, 2) && residual->shape() == shape),
          "linear needs a float32 residual of its output's shape");
  require(matrix->fuses() || (!norm && activation == Activation::none),
          "a sparse matrix takes no norm or activation");
  std::vector<mx::array> inputs{x};
  const int norm_at = add_input(inputs, norm), residual_at = add_input(inputs, residual);
  return defer("Linear", shape, std::move(inputs), [=](void* const* in, float* out) {
    matrix->apply({floats(in[0]), rows, norm_at ? floats(in[norm_at]) : nullptr, epsilon,
                   activation, residual_at ? floats(in[residual_at]) : nullptr, out});
  });
}

mx::array grow(const MaybeArray& cache, int planes, int capacity, int size) {
  require(planes > 0 && capacity > 0 && size > 0, "a cache can't be empty");
  const size_t plane_size = size_t(capacity) * size;
  mx::array grown(mx::allocator::malloc(planes * plane_size * sizeof(float)),
                  {planes, capacity, size}, mx::float32);
  if (!cache) return grown;
  require(is_float(*cache, 3) && cache->shape(0) == planes && cache->shape(1) <= capacity &&
              cache->shape(2) == size && cache->is_available() && cache->flags().row_contiguous,
          "grow needs a smaller cache of the same kind");
  // Earlier writes to the old cache may still be queued.
  mx::synchronize(mx::default_stream(mx::Device::cpu));
  const size_t old_size = cache->size() / planes;
  parallel_for(planes, [&](int plane) {
    std::copy_n(cache->data<float>() + plane * old_size, old_size,
                grown.data<float>() + plane * plane_size);
  });
  return grown;
}

mx::array store(const mx::array& cache, const mx::array& projected,
                std::shared_ptr<std::vector<int>> slots) {
  require(is_float(cache, 3) && is_float(projected, 2), "store needs float32 arrays");
  const size_t planes = cache.shape(0), capacity = cache.shape(1), size = cache.shape(2);
  const size_t width = projected.shape(1);
  require(width >= planes * size && size_t(projected.shape(0)) == slots->size(),
          "store needs keys and values for each slot");
  require(all_below(*slots, capacity), "store got a slot that is out of range");
  return defer_update("Store", {cache, projected}, [=](void* const* in, float* out) {
    parallel_for(planes, [&](int plane) {
      const float* from = floats(in[1]) + width - (planes - plane) * size;
      for (size_t row = 0; row < slots->size(); ++row) {
        std::copy_n(from + row * width, size, out + (plane * capacity + (*slots)[row]) * size);
      }
    });
  });
}

mx::array attend(const Isa& isa, const mx::array& projected, const MaybeArray& cache,
                 std::shared_ptr<Layout> layout, int heads, const MaybeArray& bias) {
  const int skipped = layout->first_query.value_or(0);
  require(is_float(projected, 2) && projected.shape(0) >= skipped + layout->row_count && heads > 0,
          "attend needs a float32 row for each query");
  require(!cache || (is_float(*cache, 3) && cache->shape(0) == 2 * heads),
          "attend needs float32 keys and values for each head");
  const size_t width = projected.shape(1);
  const size_t size = cache ? cache->shape(2) : width / (3 * heads);
  const size_t capacity = cache ? cache->shape(1) : projected.shape(0);
  require(size > 0 && width >= heads * size, "attend needs a query for each head");
  require(size_t(layout->slot_count) <= capacity, "attend got a slot that is out of range");
  require(!bias || (is_float(*bias, 2) && bias->shape(0) == heads && bias->shape(1) % 2 == 1),
          "attend needs a float32 bias of shape [heads, 2 * reach + 1]");
  const int reach = bias ? bias->shape(1) / 2 : 0;
  std::vector<mx::array> inputs{projected};
  const int cache_at = add_input(inputs, cache), bias_at = add_input(inputs, bias);
  const mx::Shape shape{layout->row_count, int(heads * size)};
  return defer("Attend", shape, std::move(inputs), [=, &isa](void* const* in, float* out) {
    const KeysValues memory = cache_at ? KeysValues{floats(in[cache_at]), capacity * size, size}
                                       : KeysValues{floats(in[0]) + heads * size, size, width};
    run_attention(isa, *layout,
                  {floats(in[0]) + skipped * width, width, memory, heads, int(size),
                   bias_at ? floats(in[bias_at]) : nullptr, reach, out});
  });
}

mx::array rank(const Isa& isa, const mx::array& logits, std::vector<int> candidates, int count) {
  require(is_float(logits, 2) && size_t(logits.shape(0)) == candidates.size(),
          "rank needs float32 logits and a candidate for each row");
  const int rows = logits.shape(0), size = logits.shape(1);
  require(all_below(candidates, size), "rank got a candidate that is out of range");
  require(count > 0 && count <= size, "rank can't give more tokens than there are");
  require(size <= 1 << 24, "rank returns tokens as float32, which is exact up to 2^24");
  return defer("Rank", {rows, 2 * count + 1}, {logits}, [=, &isa](void* const* in, float* out) {
    parallel_for(rows, [&](int row) {
      const float* scores = floats(in[0]) + size_t(row) * size;
      const Peak peak = isa.peak(scores, size);
      const auto logprob = [&](int token) { return scores[token] - peak.value - peak.log_sum; };
      const auto best = count == 1 ? std::vector{peak.index} : highest(scores, size, count);
      float* own = std::ranges::copy(best, out + size_t(row) * (2 * count + 1)).out;
      *std::ranges::transform(best, own, logprob).out = logprob(candidates[row]);
    });
  });
}

}  // namespace t5spec
