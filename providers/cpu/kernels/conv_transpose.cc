// ConvTranspose. One product gives each input pixel's share for every tap and output channel, and
// those are then added up where they fall.

#include <algorithm>

#include "providers/cpu/compute/gemm.h"
#include "providers/cpu/compute/parallel.h"
#include "providers/cpu/compute/strided.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// Adds the shares of one tap to one output channel, from this spatial axis on.
void Scatter(const Window& window, Shape tap, size_t axis, const float* shares, float* output) {
  const int64_t stride = window.strides[axis];
  const int64_t offset = tap[axis] * window.dilations[axis] - window.before[axis];
  const int64_t begin = CeilDiv(std::max<int64_t>(-offset, 0), stride);
  const int64_t end = std::min(CeilDiv(window.output[axis] - offset, stride), window.input[axis]);
  if (axis + 1 == tap.size()) {
    for (int64_t i = begin; i < end; ++i) output[i * stride + offset] += shares[i];
    return;
  }
  const int64_t input_step = ElementCount(Shape(window.input).subspan(axis + 1));
  const int64_t output_step = ElementCount(Shape(window.output).subspan(axis + 1));
  for (int64_t i = begin; i < end; ++i) {
    Scatter(window, tap, axis + 1, shares + i * input_step,
            output + (i * stride + offset) * output_step);
  }
}

void AddShares(const Window& window, const float* shares, float* output) {
  Dims tap = Dims::Filled(window.kernel.size(), 0);
  for (int64_t index = 0; index < ElementCount(window.kernel); ++index) {
    int64_t rest = index;
    for (size_t axis = tap.size(); axis-- > 0; rest /= window.kernel[axis]) {
      tap[axis] = rest % window.kernel[axis];
    }
    Scatter(window, tap, 0, shares + index * ElementCount(window.input), output);
  }
}

void ConvTranspose(const KernelContext& context) {
  const Image image(context.input(0).shape(), /*channels_last=*/false);
  const Shape weights = context.input(1).shape();
  const Window window = Window::Transposed(context.attributes(), image.space, weights.subspan(2));
  const int64_t groups = context.attributes().Int("group", 1);
  const int64_t depth = image.channels / groups;
  const int64_t rows = ElementCount(weights.subspan(1));  // Of one group's product.
  const int64_t pixels = ElementCount(image.space);
  const int64_t channels = groups * weights[1];
  const int64_t plane = ElementCount(window.output);
  const int64_t channel_shares = ElementCount(window.kernel) * pixels;
  const int64_t packed_size = PackedSize(IsaOf(context), depth, pixels);

  auto* turned = context.Scratch<float>(groups * rows * depth);
  TransposeMatrices(context, groups, depth, rows, context.Input<float>(1).data(), turned);
  auto* packed = context.Scratch<float>(groups * packed_size);
  auto* shares = context.Scratch<float>(channels * channel_shares);
  const std::span<const float> bias = context.Input<float>(2);
  for (int64_t n = 0; n < image.batch; ++n) {
    const Matrix first = {context.input(0).data(), depth, pixels, pixels, 1};
    PackAll(
        context, groups,
        [&](int64_t group) { return first.Advanced((n * groups + group) * depth * pixels); },
        packed);
    MultiplyAll(context, groups, [&](int64_t group) {
      return Product{.rows = rows,
                     .columns = pixels,
                     .depth = depth,
                     .a = turned + group * rows * depth,
                     .a_stride = depth,
                     .b = packed + group * packed_size,
                     .c = shares + group * rows * pixels,
                     .c_stride = pixels};
    });
    ParallelItems(context, channels, channel_shares + plane, [&](int64_t channel) {
      float* output = context.Output<float>(0).data() + (n * channels + channel) * plane;
      std::fill_n(output, plane, bias.empty() ? 0 : bias[channel]);
      AddShares(window, shares + channel * channel_shares, output);
    });
  }
}

}  // namespace

Kernel MakeConvTranspose(PrepareContext& /*context*/) { return {ConvTranspose}; }

}  // namespace tenon::cpu
