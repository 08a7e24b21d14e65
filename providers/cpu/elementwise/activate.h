// Functions of one float that have vector code, alone or as the end of an epilogue.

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

  // Kernels clamp in registers. Anything else is a second pass over what they have just stored.
  bool needs_pass() const { return kind != kClamp; }

  Kind kind = kClamp;
  float low = -INFINITY;  // Both stay infinite unless the kind is kClamp.
  float high = INFINITY;
  float alpha = 0;
  float beta = 0;
};

// Nothing if the operator has no vector code. The bounds of Clip are read from attributes.
std::optional<Activation> ParseActivation(std::string_view op, const Attributes& attributes);

// What follows a product: activation(product + bias + residual).
struct Epilogue {
  // The same, for the part of the result that starts at this column and this element.
  Epilogue From(int64_t column, int64_t element) const {
    return {bias != nullptr ? bias + column : nullptr,
            residual != nullptr ? residual + element : nullptr, activation};
  }

  const float* bias = nullptr;      // One for each column or channel.
  const float* residual = nullptr;  // Laid out like the result, and possibly the same memory.
  Activation activation{};
};

// Applies it to `rows` rows of `count` elements, `stride` apart. `output` may be `input`.
void Activate(Isa isa, const Activation& activation, const float* input, float* output,
              int64_t count, int64_t rows = 1, int64_t stride = 0);
void Activate(Isa isa, const Activation& activation, const double* input, double* output,
              int64_t count);

// On all threads.
void ActivateAll(const Context& context, const Activation& activation, const float* input,
                 float* output, int64_t count);

}  // namespace tenon::cpu
