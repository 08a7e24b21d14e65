// Conv, both the standard operator and the lowered one with an epilogue.

#include <algorithm>
#include <cmath>

#include "providers/cpu/conv/conv_plan.h"
#include "providers/cpu/conv/window_spans.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/epilogue.h"

namespace tenon::cpu {
namespace {

// Whether a weight that is not among the taps `inside` the image would turn its zero into NaN.
bool SpoilsPadding(std::span<const double> weights, std::span<const Tap> inside) {
  const auto spoils = [](double weight) { return !std::isfinite(weight); };
  return inside.size() < weights.size() &&
         std::ranges::count_if(weights, spoils) >
             std::ranges::count_if(inside, spoils,
                                   [&](const Tap& tap) { return weights[tap.weight]; });
}

// Convolves float64 with plain loops. Each plane of the output is walked as an image of one
// channel.
void PlainConv(const KernelContext& context) {
  const Image image(context);
  const Filter filter(context.input(1).shape(), Groups(context));
  const Window window(context.attributes(), image.space, filter.kernel);
  const int64_t depth = filter.inputs / filter.groups;
  const int64_t plane = ElementCount(image.space);
  const double* input = context.Input<double>(0).data();
  const std::span<const double> bias = context.Input<double>(2);
  ForEachWindowSpan(context, window, image.batch * filter.outputs, [&](const WindowSpan& span) {
    const int64_t output_plane = span.first / ElementCount(window.output);
    const int64_t channel = output_plane % filter.outputs;
    const int64_t first = output_plane / (filter.outputs / filter.groups) * depth;
    double* output = context.Output<double>(0).data() + span.first;
    std::fill_n(output, span.count, bias.empty() ? 0 : bias[channel]);
    for (int64_t k = 0; k < depth; ++k) {
      const double* weights =
          context.Input<double>(1).data() + (channel * depth + k) * filter.taps();
      if (SpoilsPadding({weights, static_cast<size_t>(filter.taps())}, span.taps)) {
        std::fill_n(output, span.count, NAN);
      }
      for (const Tap& tap : span.taps) {
        const double* pixels = input + ((first + k - output_plane) * plane + tap.input);
        for (int64_t i = 0; i < span.count; ++i) {
          output[i] += weights[tap.weight] * pixels[i * span.step];
        }
      }
    }
  });
}

}  // namespace

Kernel MakeConv(PrepareContext& context) {
  if (kOnnxConvTypes.contains(kFloat64) && context.input(0).type() == kFloat64) return {PlainConv};
  const ConvPlan plan(context);
  return {.run =
              [plan](KernelContext& run) {
                plan.Run(run, run.Input<float>(0).data(), run.Output<float>(0).data());
              },
          .in_place = {1U << kResidualInput},
          .note = plan.note};
}

}  // namespace tenon::cpu
