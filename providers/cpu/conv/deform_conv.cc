// DeformConv. For a batch of output pixels at a time, it interpolates every tap of every window
// into an im2col matrix, and multiplies the weights by that matrix while it is still in the cache.

#include <algorithm>
#include <array>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/own_scratch.h"
#include "providers/cpu/conv/convolution.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/right_matrix.h"
#include "providers/cpu/sampling/interpolation.h"

namespace tenon::cpu {
namespace {

// Some consecutive output pixels of one image.
struct DeformedPixels {
  int64_t image;
  int64_t held_image;  // Its index in the ImageReader.
  int64_t first;
  int64_t count;
};

// Writes the im2col matrix, laid out as [channel, tap, kPointsInBatch pixels].
template <class T>
void SampleTaps(const KernelContext& context, const Window& window, const ImageReader<T>& reader,
                const DeformedPixels& batch, Samples<T>& samples, T* columns) {
  const int64_t groups = context.attributes().Int("offset_group");
  const int64_t channels = context.input(0).shape()[1] / groups;
  const int64_t taps = ElementCount(window.kernel);
  const int64_t pixels = ElementCount(window.output);
  const int64_t axes = std::ssize(window.input);
  const Dims tap_strides = Strides(window.kernel);
  const std::span<const T> mask = context.Input<T>(4);

  std::array<PointValues, TENON_MAX_RANK> corners;
  for (int64_t p = 0; p < batch.count; ++p) {
    for (int64_t axis = axes, rest = batch.first + p; axis-- > 0; rest /= window.output[axis]) {
      corners[axis][p] = static_cast<double>(rest % window.output[axis] * window.strides[axis] -
                                             window.before[axis]);
    }
  }
  PointValues positions = {};
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t map = (batch.image * groups + group) * taps + tap;
      samples.Start(batch.count, mask.empty() ? nullptr : &mask[map * pixels + batch.first]);
      for (int64_t axis = 0; axis < axes; ++axis) {
        const T* offsets = &context.Input<T>(2)[(map * axes + axis) * pixels + batch.first];
        const auto shift = static_cast<double>(tap / tap_strides[axis] % window.kernel[axis] *
                                               window.dilations[axis]);
        for (int64_t p = 0; p < batch.count; ++p) {
          positions[p] = corners[axis][p] + shift + offsets[p];
        }
        samples.ExtendLinearly(window.input[axis], positions);
      }
      reader.Read(samples.terms(), batch.held_image, group * channels, channels,
                  columns + (group * channels * taps + tap) * kPointsInBatch,
                  taps * kPointsInBatch);
    }
  }
}

template <class T>
void DeformConv(const KernelContext& context) {
  const Image image(context);
  const Filter filter(context.input(1).shape(), context.attributes().Int("group"));
  const Window window(context.attributes(), image.space, filter.kernel);
  const int64_t plane = ElementCount(window.input);
  const int64_t pixels = ElementCount(window.output);
  const int64_t batches = CeilDiv(pixels, kPointsInBatch);
  const int64_t depth = filter.inputs / filter.groups * filter.taps();
  const int64_t rows = filter.outputs / filter.groups;
  const std::span<const T> bias = context.Input<T>(3);
  const Isa isa = IsaOf(context);

  const auto multiply = [&](const DeformedPixels& batch, const T* columns, T* packed) {
    T* output = &context.Output<T>(0)[batch.image * filter.outputs * pixels + batch.first];
    for (int64_t c = 0; c < filter.outputs; ++c) {
      std::fill_n(output + c * pixels, batch.count, bias.empty() ? 0 : bias[c]);
    }
    for (int64_t group = 0; group < filter.groups; ++group) {
      const Matrix part = {columns + group * depth * kPointsInBatch, depth, batch.count,
                           kPointsInBatch, 1};
      RightMatrix<T>::Packing(isa, part, packed)
          .Multiply(nullptr, rows, {context.Input<T>(1).data() + group * rows * depth, depth},
                    {output + group * rows * pixels, pixels}, /*adds=*/true);
    }
  };

  const int64_t together = ImagesToHold(context, image.batch, image.channels * plane);
  ImageReader<T> reader(context, together, image.channels, plane,
                        4 * static_cast<double>(pixels) * static_cast<double>(filter.taps()));
  for (int64_t held = 0; held < image.batch; held += together) {
    const int64_t images = std::min(together, image.batch - held);
    reader.Hold(context, context.Input<T>(0).data() + held * image.channels * plane, images);
    const auto convolve = [&](const Context& own, int64_t begin, int64_t end) {
      Samples<T> samples(own, 2, image.space.size());
      T* columns = own.Scratch<T>(CheckedCount({filter.groups, depth, kPointsInBatch}));
      T* packed = own.Scratch<T>(RightMatrix<T>::BufferSize(isa, depth, kPointsInBatch));
      for (int64_t item = begin; item < end; ++item) {
        const int64_t first = item % batches * kPointsInBatch;
        const DeformedPixels batch = {held + item / batches, item / batches, first,
                                      std::min(kPointsInBatch, pixels - first)};
        SampleTaps(context, window, reader, batch, samples, columns);
        multiply(batch, columns, packed);
      }
    };
    ParallelRangesWithScratch(context, images * batches, kPointsInBatch * filter.groups * depth,
                              convolve);
  }
}

}  // namespace

Kernel MakeDeformConv(PrepareContext& context) {
  return KernelByType<kOnnxDeformConvTypes>(context, []<class T> { return DeformConv<T>; });
}

}  // namespace tenon::cpu
