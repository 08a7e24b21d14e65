// MaxPool and AveragePool, standard or lowered.

#include <algorithm>

#include "providers/cpu/compute/layout.h"
#include "providers/cpu/compute/numbers.h"
#include "providers/cpu/compute/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/simd/channelwise.h"

namespace tenon::cpu {
namespace {

void PoolFloats(const KernelContext& context,
                absl::FunctionRef<void(const Images&, const WindowSpan&)> pool) {
  const Image image(context);
  InChannelsLast(context, context.output(0).shape(), context.Output<float>(0).data(),
                 [&](const float* input, float* output) {
                   ForEachWindowSpan(context, Window(context.attributes(), image.space),
                                     image.batch, image.channels, [&](const WindowSpan& span) {
                                       pool({input, output, image.channels}, span);
                                     });
                 });
}

void AveragePool(const KernelContext& context) {
  const bool counts_padding = context.attributes().Flag("count_include_pad");
  PoolFloats(context, [&](const Images& images, const WindowSpan& span) {
    const double taps = counts_padding ? span.padded_taps : static_cast<double>(span.taps.size());
    SumPoolSpan(IsaOf(context), images, span, static_cast<float>(1 / taps));
  });
}

void MaxPool(const KernelContext& context) {
  PoolFloats(context, [&](const Images& images, const WindowSpan& span) {
    MaxPoolSpan(IsaOf(context), images, span);
  });
}

// For bytes, and for the output of indices. Each plane is an image of one channel.
template <class T>
void PlainMaxPool(const KernelContext& context) {
  const Image image(context);
  const int64_t plane = ElementCount(image.space);
  Dims index_strides = Strides(image.space);
  if (context.attributes().Flag("storage_order")) {
    for (size_t axis = 0; axis < image.space.size(); ++axis) {
      index_strides[axis] = ElementCount(image.space.first(axis));
    }
  }
  const std::span<const T> input = context.Input<T>(0);
  const std::span<T> output = context.Output<T>(0);
  const std::span<int64_t> indices = context.Output<int64_t>(1);
  ForEachWindowSpan(context, Window(context.attributes(), image.space),
                    image.batch * image.channels, 1, [&](const WindowSpan& span) {
                      for (int64_t i = 0; i < span.count; ++i) {
                        int64_t best = -1;
                        for (const Tap& tap : span.taps) {
                          const int64_t position = tap.input + i * span.step;
                          if (best < 0 || input[position] > input[best] || IsNan(input[best])) {
                            best = position;
                          }
                        }
                        output[span.first + i] = best < 0 ? kLowest<T> : input[best];
                        if (indices.empty()) continue;
                        indices[span.first + i] =
                            best < 0 ? best
                                     : best / plane * plane +
                                           OffsetOf(best % plane, image.space, index_strides);
                      }
                    });
}

}  // namespace

Kernel MakeAveragePool(PrepareContext& /*context*/) { return {AveragePool}; }

Kernel MakeMaxPool(PrepareContext& context) {
  if (context.input(0).type() == kFloat32 && !context.output(1)) return {MaxPool};
  return KernelByType<kOnnxMaxPoolTypes>(context, []<class T> { return PlainMaxPool<T>; });
}

}  // namespace tenon::cpu
