// The activation functions that have vector code. They serve their own operators, elementwise
// chains, and the epilogue (the fused post-ops) of a matrix product or a convolution.

#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

struct Activation {
  enum Kind : uint8_t {
    kClamp,
    kErf,
    kExp,
    kGelu,
    kGeluTanh,
    kHardSigmoid,
    kHardSwish,
    kLeakyRelu,
    kSigmoid,
    kSqrt,
    kSwish,
    kTanh,
  };

  // Whether a micro-kernel must call Activate on the results that it has just stored. Only a clamp,
  // which includes Relu and the identity, is applied in registers.
  bool needs_pass() const { return kind != kClamp; }

  Kind kind = kClamp;
  float low = -INFINITY;  // Both bounds stay infinite unless the kind is kClamp.
  float high = INFINITY;
  float alpha = 0;
  float beta = 0;
};

// Returns the activation that the operator `op` computes, or nothing if it has no vector code. The
// bounds of Clip are read only from attributes, not from inputs.
std::optional<Activation> ParseActivation(std::string_view op, const Attributes& attributes);

// The post-ops that are fused into a product: activation(product + bias + residual).
struct Epilogue {
  // Returns the epilogue for a part of the result. The bias is advanced by `column`, and the
  // residual by `element`.
  Epilogue From(int64_t column, int64_t element) const {
    return {bias != nullptr ? bias + column : nullptr,
            residual != nullptr ? residual + element : nullptr, activation};
  }

  const float* bias = nullptr;      // One value for each column or channel.
  const float* residual = nullptr;  // Has the result's layout, and may be the same memory.
  Activation activation{};
};

// Applies the activation to `rows` rows of `count` elements that start `stride` elements apart.
// `output` may be `input`. The float64 overload is scalar code, and lets a kernel be written once
// for both types.
void Activate(Isa isa, const Activation& activation, const float* input, float* output,
              int64_t count, int64_t rows = 1, int64_t stride = 0);
void Activate(Isa isa, const Activation& activation, const double* input, double* output,
              int64_t count);

// Like Activate, but on all threads.
void ActivateAll(const Context& context, const Activation& activation, const float* input,
                 float* output, int64_t count);

}  // namespace tenon::cpu
