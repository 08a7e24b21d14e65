// Col2Im, which adds the columns of an im2col matrix back into an image.

#include <algorithm>
#include <array>
#include <type_traits>

#include "providers/cpu/common/cursor.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// The windows in which one tap falls inside the image. The target is the image, and the source is
// the tap's row of the matrix.
struct TapInImage {
  TapInImage(const Window& window, int64_t tap) {
    const Dims taps = Strides(window.kernel);
    const Dims pixels = Strides(window.input);
    const Dims windows = Strides(window.output);
    for (size_t axis = 0; axis < taps.size(); ++axis) {
      const int64_t stride = window.strides[axis];
      const int64_t offset =
          tap / taps[axis] % window.kernel[axis] * window.dilations[axis] - window.before[axis];
      const int64_t begin = CeilDiv(std::max<int64_t>(-offset, 0), stride);
      const int64_t end =
          std::min(CeilDiv(window.input[axis] - offset, stride), window.output[axis]);
      axes.Append({std::max<int64_t>(end - begin, 0), stride * pixels[axis], windows[axis]});
      target += (begin * stride + offset) * pixels[axis];
      source += begin * windows[axis];
    }
  }

  CopyAxes axes;
  int64_t target = 0;
  int64_t source = 0;
};

template <class T>
void AddTap(const CopyAxes& axes, const T* source, T* image) {
  // Whole blocks need none of the loops for a remainder, which would take most of a short row's
  // time.
  constexpr int64_t kBlock = 16;
  const int64_t step = axes.back().target;
  ForEachRun(axes, 0, axes.positions(), [&](const Cursor& at, int64_t count) {
    const T* from = source + at.source();
    T* to = image + at.target();
    if (step != 1 || count < kBlock) {
      for (int64_t i = 0; i < count; ++i) to[i * step] += from[i];
      return;
    }
    // The last block overlaps the one before it, so it is summed before that is written.
    std::array<T, kBlock> last;
    for (int64_t i = 0; i < kBlock; ++i) {
      last[i] = to[count - kBlock + i] + from[count - kBlock + i];
    }
    for (int64_t first = 0; first < count - kBlock; first += kBlock) {
      TENON_INDEPENDENT
      for (int64_t i = first; i < first + kBlock; ++i) to[i] += from[i];
    }
    std::ranges::copy(last, to + count - kBlock);
  });
}

template <class T>
void Col2Im(const KernelContext& context) {
  const Image image(context.output(0).shape(), /*channels_last=*/false);
  const Window window(context.attributes(), image.space, context.Input<int64_t>(2));
  const int64_t plane = ElementCount(image.space);
  const int64_t taps = ElementCount(window.kernel);
  const int64_t windows = ElementCount(window.output);
  const T* input = context.Input<T>(0).data();
  T* output = context.Output<T>(0).data();
  auto* add_tap = AddTap<T>;
  if constexpr (std::is_same_v<T, float>) add_tap = Vectorized<AddTap<T>>(IsaOf(context));
  // The planes of a group stay in the first cache while all taps are added.
  const int64_t group = std::max<int64_t>(CachesOf(context).level1 / 2 / plane, 1);
  const auto add_planes = [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += group) {
      const int64_t stop = std::min(begin + group, end);
      std::fill(output + begin * plane, output + stop * plane, T{});
      for (int64_t index = 0; index < taps; ++index) {
        const TapInImage tap(window, index);
        for (int64_t c = begin; c < stop && tap.axes.positions() > 0; ++c) {
          add_tap(tap.axes, input + (c * taps + index) * windows + tap.source,
                  output + c * plane + tap.target);
        }
      }
    }
  };
  ParallelRanges(context, image.batch * image.channels, taps * windows + plane, add_planes);
}

}  // namespace

Kernel MakeCol2Im(PrepareContext& context) {
  return KernelByType<kOnnxCol2ImTypes>(context, []<class T> { return Col2Im<T>; });
}

}  // namespace tenon::cpu
