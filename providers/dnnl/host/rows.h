// Loops that run on the host over the rows of a row-major float32 matrix. They compute the rows
// that oneDNN gets wrong.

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
  kWeights,  // Probabilities for attention, where a subnormal result may be zero.
  kLogarithms,
};

// Corrects oneDNN's softmax `y` of `x`. A row becomes NaN if it has a NaN, or if its largest
// element is not finite. Tiny probabilities and logarithms that oneDNN rounded to zero are
// restored.
void RepairSoftmax(const Context& context, SoftmaxKind kind, Rows x, float* y);

struct Normalization {
  float epsilon;
  const float* scale = nullptr;
  const float* bias = nullptr;
  // Row r uses the scales and biases of group `r % groups`.
  int64_t groups = 1;
  // This many consecutive elements share one scale and one bias.
  int64_t pixels = 1;
};

// Normalizes each row, computing in float64. With `is_repair`, only the rows are computed for which
// float32 is too inaccurate: constant rows, rows far from zero, and rows with extreme values.
void NormalizeRows(const Context& context, const Normalization& normalization, Rows x, float* y,
                   bool is_repair);

enum class Reduction : uint8_t { kL1, kL2, kLogSum, kMax, kMean, kMin, kProd, kSum, kSumSquare };

// Reduces each row to one element of `y`, computing in float64. If `trusted` is given, `y` already
// holds oneDNN's results, and only those outside that range are computed again.
void ReduceRows(const Context& context, Reduction kind, Rows x, float* y,
                std::optional<Range> trusted);

}  // namespace tenon::onednn
