// A weight matrix, packed once into the order in which its kernel reads it.
#pragma once

#include "isa.h"

namespace t5spec {

// Row-major weights with one row per output, as checkpoints store them.
struct MatrixPart {
  const char* data;
  int outputs;
  const uint16_t* scales;  // for int8: a bfloat16 for each group of kGroup weights
};

// out = residual + activation(rms_norm(x) * matrix^T), where each part is optional.
struct Linear {
  const float* x;
  int rows;
  const float* norm;
  float epsilon;
  Activation activation;
  const float* residual;
  float* out;
};

class Matrix {
 public:
  Matrix(const Isa& isa, WeightType type, int depth, int outputs)
      : isa(isa), type(type), depth(depth), outputs(outputs) {}
  virtual ~Matrix() = default;

  virtual void apply(const Linear& linear) const = 0;
  // Whether `apply` can do the norm and the activation.
  virtual bool fuses() const = 0;

  int weight_bytes() const {
    return type == WeightType::float32 ? 4 : type == WeightType::int8 ? 1 : 2;
  }

  const Isa& isa;
  const WeightType type;
  const int depth, outputs;
};

}  // namespace t5spec
