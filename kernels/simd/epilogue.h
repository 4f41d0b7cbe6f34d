// Activation, gate and residual, applied while a tile's sums are still in the cache.
#pragma once

#include "../isa.h"
#include "vec.h"

namespace t5spec {
namespace {

inline Vec sigmoid(Vec x) { return x < -60 ? Vec{} : 1 / (1 + exp(-x)); }

inline Vec activate(Activation activation, Vec x) {
  switch (activation) {
    case Activation::none:
      break;
    case Activation::relu:
      return max(x, Vec{});
    case Activation::gelu:
      for (int i = 0; i < kLanes; ++i) x[i] *= 0.5f * (1 + __builtin_erff(x[i] * 0.70710678f));
      break;
    case Activation::gelu_tanh:  // (1 + tanh(u)) / 2 = sigmoid(2u)
      return x * sigmoid(1.59576912f * (x + 0.044715f * x * x * x));
    case Activation::silu:
      return x * sigmoid(x);
  }
  return x;
}

template <Activation kActivation>
void finish_with(const float* sums, int rows, const Epilogue epilogue) {
  for (int column = 0; column < epilogue.columns; column += kLanes) {
    const int count = epilogue.columns - column;
    const auto sum = [&](int row, int place) {
      const Vec raw = load(sums + row * kPanelWidth + place);
      return epilogue.scales ? raw * load(epilogue.scales + place) : raw;
    };
    for (int row = 0; row < rows; ++row) {
      const size_t at = row * epilogue.stride + column;
      Vec y = activate(kActivation, sum(row, column));
      if (epilogue.gated) y *= sum(row, kPanelWidth / 2 + column);
      if (epilogue.residual) y += load_some(epilogue.residual + at, count);
      store_some(epilogue.out + at, y, count);
    }
  }
}

void finish(const float* sums, int rows, const Epilogue& epilogue) {
  constexpr decltype(&finish_with<Activation::none>) kByActivation[] = {
      finish_with<Activation::none>, finish_with<Activation::relu>, finish_with<Activation::gelu>,
      finish_with<Activation::gelu_tanh>, finish_with<Activation::silu>};
  kByActivation[int(epilogue.activation)](sums, rows, epilogue);
}

}  // namespace
}  // namespace t5spec
