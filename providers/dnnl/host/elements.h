// Elementwise loops that run on the host. They measure data, and compute the values that oneDNN
// gets wrong.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tenon/provider.hpp>

#include "providers/dnnl/plan/layout.h"

namespace tenon::onednn {

// Divides `count` items of `size` elements each into blocks, and calls `body(begin, end)` for each
// block on the session's threads.
template <class Body>
void ForEachBlock(const Context& context, int64_t count, int64_t size, const Body& body) {
  constexpr int64_t kMinElementsPerTask = 1 << 14;
  const int64_t items = CeilDiv(kMinElementsPerTask, std::max<int64_t>(size, 1));
  context.ParallelFor(CeilDiv(count, items), [&](int64_t block, int /*worker*/) {
    body(block * items, std::min((block + 1) * items, count));
  });
}

// An upper bound on the magnitudes of some floats. It is at most twice the largest magnitude,
// unless all are tiny. Returns infinity if any element is NaN or infinite.
double MagnitudeBound(const Context& context, const void* data, size_t bytes, DataType type);

struct Range {
  bool contains(float x) const { return x >= low && x <= high; }

  float low;
  float high;
};

// A function as ONNX defines it, with the range of arguments in which oneDNN's version is right.
struct Definition {
  Range trusted;
  float (*function)(float x, float alpha, float beta);
  float alpha = 0;
  float beta = 0;
};

// Computes `y[i]` again from the definition wherever `x[i]` is outside the trusted range.
void RepairElements(const Context& context, const Definition& definition, std::span<const float> x,
                    float* y);

enum class Combination : uint8_t {
  kMax,      // Gives NaN if either operand is NaN.
  kMin,      // Gives NaN if either operand is NaN.
  kAtLeast,  // The maximum. Keeps a NaN in the first operand, and ignores one in the second.
  kAtMost,   // The minimum, with NaN treated as in kAtLeast.
  kPRelu,
};

// Computes `y[i]` from `a[i]` and `b[i]`. `b` has as many elements as `a`, or just one.
void CombineElements(const Context& context, Combination kind, std::span<const float> a,
                     std::span<const float> b, float* y);

}  // namespace tenon::onednn
