// out = residual + activation(rms_norm(x) * matrix^T), where each part is optional.
#pragma once

#include "matrix.h"

namespace t5spec {

struct Linear {
  const float* x;
  int rows;
  const float* norm;
  float epsilon;
  Activation activation;
  const float* residual;
  float* out;
};

void run_linear(const Matrix& matrix, const Linear& linear);

}  // namespace t5spec
