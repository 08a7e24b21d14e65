// Loops over the rows of a plain float32 matrix, for the rows that oneDNN gets wrong.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <tenon/provider.hpp>

#include "providers/dnnl/host/elements.h"

namespace tenon::onednn {

struct Rows {
  std::span<const float> operator[](int64_t row) const {
    return {data + row * length, static_cast<size_t>(length)};
  }

  const float* data;
  int64_t count;
  int64_t length;
};

enum class SoftmaxKind : uint8_t {
  kProbabilities,
  kWeights,  // The same, but one that would be subnormal may be zero.
  kLogarithms,
};

// Makes a row of results NaN if its largest argument is not finite, or one is NaN. Also restores
// the tiny probabilities and logarithms that oneDNN has left at zero.
void RepairSoftmax(const Context& context, SoftmaxKind kind, Rows x, float* y);

struct Normalization {
  float epsilon;
  const float* scale = nullptr;
  const float* bias = nullptr;
  int64_t groups = 1;  // This many rows in turn have scales and biases of their own.
  int64_t pixels = 1;  // This many elements in turn share one.
};

// Normalizes in float64. A repair does only the rows whose mean or variance float32 cannot hold
// well enough: constant ones, those far from zero, and those with extreme values.
void NormalizeRows(const Context& context, const Normalization& normalization, Rows x, float* y,
                   bool is_repair);

enum class Reduction : uint8_t { kL1, kL2, kLogSum, kMax, kMean, kMin, kProd, kSum, kSumSquare };

// Reduces in float64. A repair does only the rows whose result in `y` is not trusted.
void ReduceRows(const Context& context, Reduction kind, Rows x, float* y,
                std::optional<Range> trusted);

}  // namespace tenon::onednn
