// LRN: local response normalization across channels.

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// Computes x * (bias + factor * sum)^-0.75, which is LRN's default, by two square roots. They are
// taken in double, so that the result is as accurate as with pow.
template <class T>
void ScaleByRoots(const T* input, T* sums, int64_t count, T bias, T factor) {
  TENON_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    const double base = bias + factor * sums[i];
    const double root = std::sqrt(base == -INFINITY ? INFINITY : base);
    sums[i] = static_cast<T>(input[i] / (root * std::sqrt(root)));
  }
}

template <class T>
void Lrn(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const int64_t size = attributes.Int("size");
  const T factor = attributes.Float("alpha") / static_cast<T>(size);
  const T beta = attributes.Float("beta");
  const T bias = attributes.Float("bias");
  const AroundAxis channels(context.input(0).shape(), 1);
  const int64_t pixels = channels.inner;
  ParallelItems(context, channels.outer * channels.size, 16 * pixels, [&](int64_t plane) {
    const T* input = context.Input<T>(0).data() + plane * pixels;
    T* output = context.Output<T>(0).data() + plane * pixels;
    const int64_t channel = plane % channels.size;
    const int64_t last = std::min(size / 2, channels.size - 1 - channel);
    std::fill_n(output, pixels, T{});
    for (int64_t offset = -std::min((size - 1) / 2, channel); offset <= last; ++offset) {
      const T* neighbour = input + offset * pixels;
      for (int64_t i = 0; i < pixels; ++i) output[i] += neighbour[i] * neighbour[i];
    }
    if (std::is_same_v<T, float> && beta == 0.75F) {
      return Vectorized<ScaleByRoots<T>>(IsaOf(context))(input, output, pixels, bias, factor);
    }
    for (int64_t i = 0; i < pixels; ++i) {
      output[i] = input[i] * std::pow(bias + factor * output[i], -beta);
    }
  });
}

}  // namespace

Kernel MakeLrn(PrepareContext& context) {
  return KernelByType<kOnnxLRNTypes>(context, []<class T> { return Lrn<T>; });
}

}  // namespace tenon::cpu
