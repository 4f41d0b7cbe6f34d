// The kernels against plain loops, with no Python or MLX, for AddressSanitizer and emulators.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>

#include "../../kernels/attention.h"
#include "../../kernels/dense.h"
#include "../../kernels/dispatch.h"
#include "../../kernels/memory.h"
#include "../../kernels/sparse.h"
#include "../../kernels/threads.h"

using namespace t5spec;
using Floats = std::vector<float>;

namespace {

std::mt19937 generator(0);

int between(int least, int most) { return least + generator() % (most - least + 1); }

Floats noise(size_t count, float scale = 1) {
  Floats values(count);
  for (float& value : values) value = scale * between(-1000, 1000) / 1000;
  return values;
}

void expect_near(const char* what, double ours, double exact, double tolerance) {
  if (std::abs(ours - exact) <= tolerance * (1 + std::abs(exact))) return;
  std::printf("%s: %g, not %g\n", what, ours, exact);
  std::exit(1);
}

// Small whole numbers over 512, which every type holds exactly.
struct Weights {
  Weights(WeightType type, int outputs, int depth, bool sparse) : values(outputs * depth) {
    for (float& value : values) {
      bytes.push_back(between(-63, 63));
      value = bytes.back() / 512.f;
      halves.push_back(std::bit_cast<uint32_t>(value) >> 16);
    }
    const void* data = values.data();
    if (type == WeightType::bfloat16) data = halves.data();
    if (type == WeightType::int8) {
      data = bytes.data();
      scales.assign(sparse ? count_of(outputs, kGroup) * depth : outputs * count_of(depth, kGroup),
                    std::bit_cast<uint32_t>(1 / 512.f) >> 16);
    }
    part = {static_cast<const char*>(data), outputs, scales.empty() ? nullptr : scales.data()};
  }

  Floats values;
  std::vector<uint16_t> halves, scales;
  std::vector<int8_t> bytes;
  MatrixPart part;
};

void check_product(const Isa& isa, WeightType type, bool sparse, bool gated) {
  const int rows = between(1, between(0, 3) ? 13 : 100), outputs = between(1, sparse ? 700 : 70);
  const int depth = between(1, between(0, 3) ? 300 : 1300);
  const Weights gate(type, outputs, depth, sparse), linear(type, outputs, depth, sparse);
  Floats x = noise(rows * depth), out(rows * outputs);
  const Floats norm = noise(depth), residual = noise(out.size());
  if (sparse) {
    for (float& value : x) value *= between(0, 9) == 0;
    SparseMatrix(isa, type, linear.part, depth)
        .apply({x.data(), rows, nullptr, 0, Activation::none, residual.data(), out.data()});
  } else {
    DenseMatrix(isa, type, gated ? std::vector{gate.part, linear.part} : std::vector{linear.part},
                depth, gated)
        .apply({x.data(), rows, norm.data(), 1e-6f, gated ? Activation::silu : Activation::none,
                residual.data(), out.data()});
  }
  for (int row = 0; row < rows; ++row) {
    const float* own = &x[row * depth];
    const double rms = std::sqrt(std::inner_product(own, own + depth, own, 0.0) / depth + 1e-6);
    for (int column = 0; column < outputs; ++column) {
      double sum = 0, gate_sum = 0;
      for (int k = 0; k < depth; ++k) {
        const double input = sparse ? own[k] : own[k] / rms * norm[k];
        sum += input * linear.values[column * depth + k];
        gate_sum += input * gate.values[column * depth + k];
      }
      if (gated) sum *= gate_sum / (1 + std::exp(-gate_sum));
      const size_t at = row * outputs + column;
      expect_near("product", out[at], sum + residual[at],
                  type == WeightType::int8 && !sparse ? 0.15 : 1e-4);
    }
  }
}

void check_attention(const Isa& isa, int size) {
  const int heads = between(1, 3), queries = between(1, 40), keys = queries + between(0, 30);
  const int window = between(0, 9), reach = 5;
  std::vector<int> slots(keys);
  std::iota(slots.begin(), slots.end(), 0);
  std::ranges::shuffle(slots, generator);
  const Floats query = noise(queries * heads * size), memory = noise(2 * heads * keys * size);
  const Floats bias = noise(heads * (2 * reach + 1));
  Floats out(query.size());
  run_attention(isa, Layout({queries}, {slots}, true, window),
                {query.data(),
                 size_t(heads * size),
                 {memory.data(), size_t(keys * size), size_t(size)},
                 heads,
                 size,
                 bias.data(),
                 reach,
                 out.data()});
  for (int at = 0; at < queries * heads; ++at) {
    const int head = at % heads, position = keys - queries + at / heads;
    std::vector<double> mixed(size);
    double total = 0;
    for (int key = window ? std::max(0, position + 1 - window) : 0; key <= position; ++key) {
      const float* own = &memory[(head * keys + slots[key]) * size];
      const double start = bias[head * (2 * reach + 1) + reach + std::max(key - position, -reach)];
      const double weight = std::exp(std::inner_product(own, own + size, &query[at * size], start));
      for (int i = 0; i < size; ++i) mixed[i] += weight * own[heads * keys * size + i];
      total += weight;
    }
    for (int i = 0; i < size; ++i)
      expect_near("attention", out[at * size + i], mixed[i] / total, 1e-4);
  }
}

void check_peak(const Isa& isa) {
  const Floats row = noise(between(1, 500), 20);
  const Peak peak = isa.peak(row.data(), row.size());
  const auto best = std::ranges::max_element(row);
  double total = 0;
  for (float value : row) total += std::exp(value - *best);
  expect_near("argmax", peak.index, best - row.begin(), 0);
  expect_near("log-sum", peak.log_sum, std::log(total), 1e-5);
}

}  // namespace

int main() {
  for (const Isa* isa : supported_isas()) {
    for (int round = 0; round < 24; ++round) {
      set_thread_count(1 + round % 3);
      for (WeightType type : {WeightType::float32, WeightType::bfloat16, WeightType::int8}) {
        check_product(*isa, type, false, round % 2);
        check_product(*isa, type, true, false);
      }
      for (int size : {64, 128, between(1, 150)}) check_attention(*isa, size);
      check_peak(*isa);
    }
    std::printf("%s passes\n", isa->name);
  }
}
