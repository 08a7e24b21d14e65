// The standard ConvTranspose. A matrix product gives each input pixel's contribution
// (its "share") for every tap and output channel. The col2im step then adds each share to the
// output pixel where it falls.

#include <algorithm>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/right_matrix.h"

namespace tenon::cpu {
namespace {

// Adds the shares of one tap to one output channel, recursing over the spatial axes from `axis` on.
template <class T>
void Scatter(const Window& window, Shape tap, size_t axis, const T* shares, T* output) {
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

template <class T>
void AddShares(const Window& window, const T* shares, T* output) {
  Dims tap = Dims::Filled(window.kernel.size(), 0);
  for (int64_t index = 0; index < ElementCount(window.kernel); ++index) {
    int64_t rest = index;
    for (size_t axis = tap.size(); axis-- > 0; rest /= window.kernel[axis]) {
      tap[axis] = rest % window.kernel[axis];
    }
    Scatter(window, tap, 0, shares + index * ElementCount(window.input), output);
  }
}

template <class T>
void AddAllShares(const Context& context, const Window& window, int64_t channels, const T* shares,
                  std::span<const T> bias, T* output) {
  const int64_t plane = ElementCount(window.output);
  const int64_t count = ElementCount(window.kernel) * ElementCount(window.input);
  ParallelItems(context, channels, count + plane, [&](int64_t channel) {
    std::fill_n(output + channel * plane, plane, bias.empty() ? T{} : bias[channel]);
    AddShares(window, shares + channel * count, output + channel * plane);
  });
}

template <class T>
void ConvTranspose(const KernelContext& context) {
  const Image image(context.input(0).shape(), /*channels_last=*/false);
  const Shape weights = context.input(1).shape();
  const Window window = Window::Transposed(context.attributes(), image.space, weights.subspan(2));
  const int64_t groups = context.attributes().Int("group");
  const int64_t depth = image.channels / groups;
  // The rows of one group's product: its output channels times the taps.
  const int64_t rows = ElementCount(weights.subspan(1));
  const int64_t pixels = ElementCount(image.space);
  const int64_t channels = groups * weights[1];
  const Isa isa = IsaOf(context);

  T* transposed = context.Scratch<T>(groups * rows * depth);
  TransposeMatrices(context, groups, depth, rows, context.Input<T>(1).data(), transposed);
  T* packed = context.Scratch<T>(RightMatrix<T>::BufferSize(isa, depth, pixels));
  T* shares = context.Scratch<T>(CheckedCount({groups, rows, pixels}));
  for (int64_t n = 0; n < image.batch; ++n) {
    for (int64_t group = 0; group < groups; ++group) {
      const Matrix input = {context.Input<T>(0).data() + (n * groups + group) * depth * pixels,
                            depth, pixels, pixels, 1};
      RightMatrix<T>::Packing(context, input, packed)
          .Multiply(&context, rows, {transposed + group * rows * depth, depth},
                    {shares + group * rows * pixels, pixels});
    }
    AddAllShares(context, window, channels, shares, context.Input<T>(2),
                 context.Output<T>(0).data() + n * channels * ElementCount(window.output));
  }
}

}  // namespace

Kernel MakeConvTranspose(PrepareContext& context) {
  return KernelByType<kOnnxConvTransposeTypes>(context, []<class T> { return ConvTranspose<T>; });
}

}  // namespace tenon::cpu
