// Operators on the boxes of a detector: RoiAlign and MaxRoiPool.

#include <algorithm>
#include <cmath>
#include <vector>

#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/sampling/interpolation.h"

namespace tenon::cpu {
namespace {

template <class T>
const T* PlanesOf(const KernelContext& context, int64_t image) {
  const Shape x = context.input(0).shape();
  Require(image >= 0 && image < x[0], "the batch index ", image, " is out of range");
  return context.Input<T>(0).data() + image * ElementCount(x.subspan(1));
}

// One axis of a region of interest. It is cut into bins, and each bin is sampled at `points` evenly
// spaced positions.
struct Side {
  void Extend(Sample& sample, int64_t bin, int64_t point) const {
    const double x = start + (static_cast<double>(bin) +
                              (static_cast<double>(point) + 0.5) / static_cast<double>(points)) *
                                 bin_length;
    const auto limit = static_cast<double>(size);
    sample.ExtendLinearly(size, x < -1 || x > limit ? -2 : std::max(std::min(x, limit - 1), 0.0));
  }

  int64_t size;
  double start;
  double bin_length;
  int64_t points;
};

template <class T>
Side SideOf(const KernelContext& context, int64_t region, size_t axis) {
  constexpr double kMostPoints = 1 << 12;
  const Attributes attributes = context.attributes();
  const std::string_view mode = attributes.String("coordinate_transformation_mode");
  const double shift = mode == "half_pixel" ? 0.5 : 0;
  const T* corner = context.Input<T>(1).data() + 4 * region + (3 - axis);
  const T scale = attributes.Float("spatial_scale");
  const T length = shift == 0 ? std::max<T>(corner[2] * scale - corner[0] * scale, 1)
                              : corner[2] * scale - corner[0] * scale;
  const T bin_length = length / static_cast<T>(context.output(0).shape()[axis]);
  const int64_t ratio = attributes.Int("sampling_ratio");
  const double points = ratio > 0 ? static_cast<double>(ratio) : std::ceil(bin_length);
  Require(points <= kMostPoints, "a bin of region ", region,
          " is past the limit of 4096 samples on a side");
  return {context.input(0).shape()[axis], corner[0] * scale - shift, bin_length,
          static_cast<int64_t>(std::max(points, 0.0))};
}

// In the mode "max", the maximum is taken over the four weighted pixels of each sample, not over
// their sum. That is what ONNX's reference implementation does.
template <class T>
void RoiAlign(const KernelContext& context) {
  const Shape y = context.output(0).shape();
  const int64_t plane = ElementCount(context.input(0).shape().subspan(2));
  const int64_t bins = y[2] * y[3];
  const bool averages = context.attributes().Choose("mode", {"avg", "max"}) == 0;
  ParallelItems(context, y[0], 16 * y[1] * bins, [&](int64_t region) {
    const T* input = PlanesOf<T>(context, context.Input<int64_t>(2)[region]);
    T* output = context.Output<T>(0).data() + region * y[1] * bins;
    const Side down = SideOf<T>(context, region, 2);
    const Side across = SideOf<T>(context, region, 3);
    const int64_t points = down.points * across.points;
    Sample sample;
    for (int64_t bin = 0; bin < bins; ++bin) {
      for (int64_t c = 0; c < y[1]; ++c) {
        output[c * bins + bin] = averages || points == 0 ? 0 : kLowest<T>;
      }
      for (int64_t point = 0; point < points; ++point) {
        sample.Start(averages ? 1 / static_cast<double>(points) : 1);
        down.Extend(sample, bin / y[3], point / across.points);
        across.Extend(sample, bin % y[3], point % across.points);
        for (int64_t c = 0; c < y[1]; ++c) {
          T& result = output[c * bins + bin];
          if (averages) {
            result += static_cast<T>(sample.Of(input + c * plane));
            continue;
          }
          if (sample.terms().size() < 4) result = std::max<T>(result, 0);
          for (const auto& [offset, weight] : sample.terms()) {
            result = std::max(result, static_cast<T>(weight * input[c * plane + offset]));
          }
        }
      }
    }
  });
}

template <class T>
void MaxRoiPool(const KernelContext& context) {
  const Shape x = context.input(0).shape();
  const Shape y = context.output(0).shape();
  const T scale = context.attributes().Float("spatial_scale");
  ParallelItems(context, y[0] * y[1], x[2] * x[3], [&](int64_t item) {
    const T* region = context.Input<T>(1).data() + item / y[1] * 5;
    const T* input =
        PlanesOf<T>(context, ConvertNumber<int64_t>(region[0])) + item % y[1] * x[2] * x[3];
    const auto range = [&](size_t axis, int64_t bin) {
      const T first = std::round(region[4 - axis] * scale);
      const T length = std::max<T>(std::round(region[6 - axis] * scale) - first + 1, 1) /
                       static_cast<T>(y[axis]);
      const auto inside = [&](T position) {
        return std::clamp<int64_t>(ConvertNumber<int64_t>(first + position), 0, x[axis]);
      };
      return std::pair(inside(std::floor(static_cast<T>(bin) * length)),
                       inside(std::ceil(static_cast<T>(bin + 1) * length)));
    };
    for (int64_t bin = 0; bin < y[2] * y[3]; ++bin) {
      const auto [top, bottom] = range(2, bin / y[3]);
      const auto [left, right] = range(3, bin % y[3]);
      T best = top < bottom && left < right ? kLowest<T> : 0;
      for (int64_t i = top; i < bottom; ++i) {
        for (int64_t j = left; j < right; ++j) best = std::max(best, input[i * x[3] + j]);
      }
      context.Output<T>(0)[item * y[2] * y[3] + bin] = best;
    }
  });
}

}  // namespace

Kernel MakeRoiAlign(PrepareContext& context) {
  return KernelByType<kOnnxRoiAlignTypes>(context, []<class T> { return RoiAlign<T>; });
}

Kernel MakeMaxRoiPool(PrepareContext& context) {
  return KernelByType<kOnnxMaxRoiPoolTypes>(context, []<class T> { return MaxRoiPool<T>; });
}

}  // namespace tenon::cpu
