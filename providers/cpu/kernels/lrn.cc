// Local response normalization, across channels.

#include <algorithm>
#include <cmath>

#include "providers/cpu/compute/around_axis.h"
#include "providers/cpu/compute/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

void Lrn(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const int64_t size = attributes.Int("size");
  const float factor = attributes.Float("alpha", 1e-4F) / static_cast<float>(size);
  const float beta = attributes.Float("beta", 0.75F);
  const float bias = attributes.Float("bias", 1);
  const AroundAxis channels(context.input(0).shape(), 1);
  const int64_t pixels = channels.inner;
  ParallelItems(context, channels.outer * channels.size, 16 * pixels, [&](int64_t plane) {
    const float* input = context.Input<float>(0).data() + plane * pixels;
    float* output = context.Output<float>(0).data() + plane * pixels;
    const int64_t channel = plane % channels.size;
    const int64_t last = std::min(size / 2, channels.size - 1 - channel);
    std::fill_n(output, pixels, 0.0F);
    for (int64_t offset = -std::min((size - 1) / 2, channel); offset <= last; ++offset) {
      const float* neighbour = input + offset * pixels;
      for (int64_t i = 0; i < pixels; ++i) output[i] += neighbour[i] * neighbour[i];
    }
    for (int64_t i = 0; i < pixels; ++i) {
      output[i] = input[i] * std::pow(bias + factor * output[i], -beta);
    }
  });
}

}  // namespace

Kernel MakeLrn(PrepareContext& /*context*/) { return {Lrn}; }

}  // namespace tenon::cpu
