// Conv, standard or lowered: chooses a way to compute it and packs the weights for that.

#include <algorithm>
#include <memory>

#include "providers/cpu/compute/convolution.h"
#include "providers/cpu/compute/epilogue.h"
#include "providers/cpu/compute/layout.h"
#include "providers/cpu/compute/window_spans.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

int64_t Groups(const Context& context) { return context.attributes().Int("group", 1); }

bool AllOnes(Shape values) {
  return std::ranges::all_of(values, [](int64_t value) { return value == 1; });
}

// Transforming weights pays only if it is done once.
std::unique_ptr<Convolution> TryWinograd(const Context& context, const Filter& filter) {
  const Attributes attributes = context.attributes();
  if (!SettingsOf(context).winograd || !context.input(1).is_constant() || filter.groups != 1 ||
      !SameShape(filter.kernel, Dims{3, 3}) || !AllOnes(attributes.Ints("strides")) ||
      !AllOnes(attributes.Ints("dilations"))) {
    return nullptr;
  }
  // Where the size is free, the guess is that of a classifier's layer with this many channels.
  const int64_t guess = std::max<int64_t>(4096 / std::max<int64_t>(filter.inputs, 1), 8);
  Dims size = {guess, guess};
  if (context.output(0).rank() == 4) {
    const Image output(context.output(0).shape(), attributes.Flag("channels_last"));
    if (std::ranges::all_of(output.space, IsKnown)) size = output.space;
  }
  return WinogradConvolution(IsaOf(context), filter, size[0], size[1]);
}

std::unique_ptr<Convolution> Choose(const Context& context) {
  const Filter filter(context.input(1).shape(), Groups(context));
  if (filter.groups > 1 && filter.inputs == filter.groups && filter.outputs == filter.groups) {
    return DepthwiseConvolution(filter);
  }
  if (std::unique_ptr<Convolution> winograd = TryWinograd(context, filter)) return winograd;
  return DirectConvolution(IsaOf(context), filter);
}

struct Plan {
  std::shared_ptr<const Convolution> method;
  const float* weights = nullptr;
};

// Weights that make no sense are left for the shape rule to refuse, should the node ever run.
Plan PlanAhead(const PrepareContext& context) {
  const TensorView weights = context.input(1);
  if (!weights.is_constant() || weights.rank() < 3 || weights.count() == 0 || Groups(context) < 1 ||
      weights.shape()[0] % Groups(context) != 0) {
    return {};
  }
  const std::shared_ptr<const Convolution> method = Choose(context);
  return {method,
          context.Pack<float>(1, method->layout(), method->packed_size(), [&](float* packed) {
            method->Pack(context, weights.data(), packed);
          })};
}

Plan PlanNow(const KernelContext& context) {
  const std::shared_ptr<const Convolution> method = Choose(context);
  auto* packed = context.Scratch<float>(method->packed_size());
  method->Pack(context, context.input(1).data(), packed);
  return {method, packed};
}

void Conv(const KernelContext& context, const Plan& plan, const Activation& activation) {
  const Image image(context);
  const Shape weights = context.input(1).shape();
  const Window window(context.attributes(), image.space, weights.subspan(2));
  const Dims shape = image.With(weights[0], window.output);
  ProduceWithEpilogue(
      context, shape, activation, image.channels_last,
      [&](float* result, const Epilogue& epilogue) {
        InChannelsLast(context, shape, result, [&](const float* input, float* output) {
          plan.method->Run(context, {window, image.batch, input, plan.weights, output, epilogue});
        });
      });
}

// Each plane of the output is an image of one channel.
void PlainConv(const KernelContext& context) {
  const Image image(context);
  const Filter filter(context.input(1).shape(), Groups(context));
  const Window window(context.attributes(), image.space, filter.kernel);
  const int64_t depth = filter.inputs / filter.groups;
  const int64_t plane = ElementCount(image.space);
  const double* input = context.Input<double>(0).data();
  const std::span<const double> bias = context.Input<double>(2);
  ForEachWindowSpan(context, window, image.batch * filter.outputs, 1, [&](const WindowSpan& span) {
    const int64_t own = span.first / ElementCount(window.output);
    const int64_t channel = own % filter.outputs;
    const int64_t first = own / (filter.outputs / filter.groups) * depth;
    double* output = context.Output<double>(0).data() + span.first;
    std::fill_n(output, span.count, bias.empty() ? 0 : bias[channel]);
    for (int64_t k = 0; k < depth; ++k) {
      const double* weights =
          context.Input<double>(1).data() + (channel * depth + k) * filter.taps();
      for (const Tap& tap : span.taps) {
        const double* pixels = input + ((first + k - own) * plane + tap.input);
        for (int64_t i = 0; i < span.count; ++i)
          output[i] += weights[tap.weight] * pixels[i * span.step];
      }
    }
  });
}

}  // namespace

Kernel MakeConv(PrepareContext& context) {
  if (kOnnxConvTypes.contains(kFloat64) && context.input(0).type() == kFloat64) return {PlainConv};
  const Plan plan = PlanAhead(context);
  const Activation activation = EpilogueActivation(context);
  return {.run =
              [=](KernelContext& run) {
                if (plan.method) return Conv(run, plan, activation);
                Conv(run, PlanNow(run), activation);
              },
          .in_place = 1U << kResidualInput};
}

}  // namespace tenon::cpu
