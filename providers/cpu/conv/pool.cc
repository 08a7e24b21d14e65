// AveragePool, LpPool and MaxPool, standard or lowered. The global pools are in reduce/.

#include <algorithm>

#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/conv/channelwise.h"
#include "providers/cpu/conv/window_spans.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

void PoolFloats(const KernelContext& context,
                absl::FunctionRef<void(const Images&, const WindowSpan&)> pool) {
  const Image image(context);
  InChannelsLast(context, context.Input<float>(0).data(), context.output(0).shape(),
                 context.Output<float>(0).data(), [&](const float* input, float* output) {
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

template <class T>
void MaxPoolBytes(const KernelContext& context) {
  const Image image(context);
  const int64_t channels = image.channels;
  InChannelsLast(context, context.Input<T>(0).data(), context.output(0).shape(),
                 context.Output<T>(0).data(), [&](const T* input, T* output) {
                   ForEachWindowSpan(context, Window(context.attributes(), image.space),
                                     image.batch, channels, [=](const WindowSpan& span) {
                                       for (int64_t i = 0; i < span.count; ++i) {
                                         T* __restrict best = output + (span.first + i) * channels;
                                         std::fill_n(best, channels, kLowest<T>);
                                         for (const Tap& tap : span.taps) {
                                           const T* pixel =
                                               input + tap.input + i * span.step * channels;
                                           for (int64_t c = 0, count = channels; c < count; ++c) {
                                             best[c] = std::max(best[c], pixel[c]);
                                           }
                                         }
                                       }
                                     });
                 });
}

// Computes LpPool, and AveragePool of float64. Each plane is walked as an image of one channel.
template <class T>
void PlainSumPool(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const Image image(context);
  const bool is_norm = context.op() == "LpPool";
  const bool counts_padding = attributes.Flag("count_include_pad");
  const double p = !is_norm              ? 1
                   : context.opset() < 2 ? attributes.Float("p")
                                         : static_cast<double>(attributes.Int("p"));
  Require(p > 0, "p is not positive");
  const std::span<const T> input = context.Input<T>(0);
  const std::span<T> output = context.Output<T>(0);
  ForEachWindowSpan(context, Window(attributes, image.space), image.batch * image.channels, 1,
                    [&](const WindowSpan& span) {
                      const double taps =
                          counts_padding ? span.padded_taps : static_cast<double>(span.taps.size());
                      for (int64_t i = 0; i < span.count; ++i) {
                        double sum = 0;
                        for (const Tap& tap : span.taps) {
                          const double x = input[tap.input + i * span.step];
                          sum += !is_norm ? x : p == 2 ? x * x : std::pow(std::abs(x), p);
                        }
                        output[span.first + i] =
                            static_cast<T>(is_norm ? std::pow(sum, 1 / p) : sum / taps);
                      }
                    });
}

// Computes MaxPool of float64, or with the output of indices. Each plane is walked as an image of
// one channel.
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

Kernel MakeAveragePool(PrepareContext& context) {
  if (kOnnxAveragePoolTypes.contains(kFloat64) && context.input(0).type() == kFloat64) {
    return {PlainSumPool<double>};
  }
  return {AveragePool};
}

Kernel MakeLpPool(PrepareContext& context) {
  return KernelByType<kOnnxLpPoolTypes>(context, []<class T> { return PlainSumPool<T>; });
}

Kernel MakeMaxPool(PrepareContext& context) {
  if (context.input(0).type() == kFloat32 && !context.output(1)) return {MaxPool};
  if (kBytes.contains(context.input(0).type()) && !context.output(1)) {
    return KernelByType<(kOnnxMaxPoolTypes | kLoweredMaxPoolTypes) & kBytes>(
        context, []<class T> { return MaxPoolBytes<T>; });
  }
  return KernelByType<kOnnxMaxPoolTypes>(context, []<class T> { return PlainMaxPool<T>; });
}

}  // namespace tenon::cpu
