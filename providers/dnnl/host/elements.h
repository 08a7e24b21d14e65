// Loops over single elements, for the values that oneDNN gets wrong.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <tenon/provider.hpp>

#include "providers/dnnl/plan/layout.h"

namespace tenon::onednn {

// A number above the magnitudes of these floats, and at most twice the largest unless they are
// tiny. It is infinite if one of them is not finite.
double MagnitudeBound(const Context& context, const void* data, size_t bytes, DataType type);

struct Range {
  bool contains(float x) const { return x >= low && x <= high; }

  float low;
  float high;
};

// A function as ONNX defines it, and the arguments for which oneDNN's version of it is right.
struct Definition {
  Range trusted;
  float (*function)(float x, float alpha, float beta);
  float alpha = 0;
  float beta = 0;
};

// Computes `y` again wherever `x` is not trusted.
void RepairElements(const Context& context, const Definition& definition, std::span<const float> x,
                    float* y);

enum class Combination : uint8_t {
  kMax,      // A NaN in either operand is the result.
  kMin,      // Likewise.
  kAtLeast,  // A NaN in the first operand is the result, and one in the second is ignored.
  kAtMost,   // Likewise.
  kPRelu,
};

// `b` has one element, or as many as `a`.
void CombineElements(const Context& context, Combination kind, std::span<const float> a,
                     std::span<const float> b, float* y);

}  // namespace tenon::onednn
