// DeformConv. It interpolates every tap of every window into an im2col matrix, and multiplies the
// weights by that matrix.

#include <algorithm>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/conv/convolution.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/right_matrix.h"
#include "providers/cpu/sampling/interpolation.h"

namespace tenon::cpu {
namespace {

// Writes the im2col matrix of one image, laid out as [channel, tap, output pixel].
template <class T>
void SampleTaps(const KernelContext& context, const Window& window, int64_t image, T* columns) {
  const int64_t channels = context.input(0).shape()[1];
  const int64_t groups = context.attributes().Int("offset_group");
  const int64_t taps = ElementCount(window.kernel);
  const int64_t pixels = ElementCount(window.output);
  const int64_t plane = ElementCount(window.input);
  const int64_t axes = std::ssize(window.input);
  const Dims tap_strides = Strides(window.kernel);
  const Dims pixel_strides = Strides(window.output);
  const T* input = context.Input<T>(0).data() + image * channels * plane;
  const T* offsets = context.Input<T>(2).data();
  const std::span<const T> mask = context.Input<T>(4);
  ParallelRanges(
      context, groups * taps * pixels, 4 * channels / groups + 32, [&](int64_t begin, int64_t end) {
        Sample sample;
        for (int64_t item = begin; item < end; ++item) {
          const int64_t pixel = item % pixels;
          const int64_t tap = item / pixels % taps;
          const int64_t group = item / pixels / taps;
          const int64_t map = image * groups * taps + item / pixels;
          sample.Start(mask.empty() ? 1 : mask[map * pixels + pixel]);
          for (int64_t axis = 0; axis < axes; ++axis) {
            const int64_t position =
                pixel / pixel_strides[axis] % window.output[axis] * window.strides[axis] +
                tap / tap_strides[axis] % window.kernel[axis] * window.dilations[axis] -
                window.before[axis];
            sample.ExtendLinearly(
                window.input[axis],
                static_cast<double>(position) + offsets[(map * axes + axis) * pixels + pixel]);
          }
          for (int64_t c = group * channels / groups; c < (group + 1) * channels / groups; ++c) {
            columns[(c * taps + tap) * pixels + pixel] =
                static_cast<T>(sample.Of(input + c * plane));
          }
        }
      });
}

template <class T>
void DeformConv(const KernelContext& context) {
  const Image image(context);
  const Filter filter(context.input(1).shape(), context.attributes().Int("group"));
  const Window window(context.attributes(), image.space, filter.kernel);
  const int64_t pixels = ElementCount(window.output);
  const int64_t depth = filter.inputs / filter.groups * filter.taps();
  const int64_t rows = filter.outputs / filter.groups;
  const std::span<const T> bias = context.Input<T>(3);
  T* columns = context.Scratch<T>(CheckedCount({filter.groups, depth, pixels}));
  T* packed = context.Scratch<T>(RightMatrix<T>::BufferSize(IsaOf(context), depth, pixels));
  for (int64_t n = 0; n < image.batch; ++n) {
    SampleTaps(context, window, n, columns);
    T* output = context.Output<T>(0).data() + n * filter.outputs * pixels;
    for (int64_t c = 0; c < filter.outputs; ++c) {
      std::fill_n(output + c * pixels, pixels, bias.empty() ? 0 : bias[c]);
    }
    for (int64_t group = 0; group < filter.groups; ++group) {
      RightMatrix<T>::Packing(context, {columns + group * depth * pixels, depth, pixels, pixels, 1},
                              packed)
          .Multiply(&context, rows, {context.Input<T>(1).data() + group * rows * depth, depth},
                    {output + group * rows * pixels, pixels}, /*adds=*/true);
    }
  }
}

}  // namespace

Kernel MakeDeformConv(PrepareContext& context) {
  return KernelByType<kOnnxDeformConvTypes>(context, []<class T> { return DeformConv<T>; });
}

}  // namespace tenon::cpu
