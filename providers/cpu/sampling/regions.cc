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

// One axis of a region of interest, which is cut into bins. It lists the weighted positions that
// each bin reads. A position of -1 stands for the value 0.
class RegionSide {
 public:
  struct Tap {
    int64_t position;
    double weight;
  };

  void Clear() {
    taps_.clear();
    starts_.assign(1, 0);
    most_ = 0;
  }
  void Add(int64_t position, double weight) { taps_.push_back({position, weight}); }
  void EndBin() {
    if (std::ssize(taps_) == starts_.back()) Add(-1, 0);
    most_ = std::max(most_, std::ssize(taps_) - starts_.back());
    starts_.push_back(std::ssize(taps_));
  }

  int64_t most() const { return most_; }
  // Every bin has most() taps. Those that it lacks change neither a sum nor a maximum.
  Tap at(int64_t bin, int64_t index, Combine combine) const {
    if (starts_[bin] + index < starts_[bin + 1]) return taps_[starts_[bin] + index];
    return combine == Combine::kMax ? taps_[starts_[bin]] : Tap{-1, 0};
  }

 private:
  std::vector<Tap> taps_;
  std::vector<int64_t> starts_;
  int64_t most_ = 0;
};

// Combines, for each bin of each region, the products of the taps of its two sides.
// `describe(region, axis, side)` adds the bins of a side, and `image_of(region)` is its batch
// index.
template <class T, class Describe, class ImageOf>
void PoolRegions(const KernelContext& context, Combine combine, const Describe& describe,
                 const ImageOf& image_of) {
  constexpr int64_t kTermsInTable = 4096;
  constexpr double kUsualTerms = 12;
  const Shape x = context.input(0).shape();
  const Shape y = context.output(0).shape();
  const int64_t bins = y[2] * y[3];
  ImageReader<T> reader(context, x[0], x[1], x[2] * x[3],
                        kUsualTerms * static_cast<double>(y[0] * bins) /
                            static_cast<double>(std::max<int64_t>(x[0], 1)));
  reader.Hold(context, context.Input<T>(0).data(), x[0]);
  ParallelRanges(context, y[0], 4 * y[1] * bins, [&](int64_t begin, int64_t end) {
    RegionSide down;
    RegionSide across;
    std::vector<int64_t> pixels;
    std::vector<T> weights;
    for (int64_t region = begin; region < end; ++region) {
      const int64_t image = image_of(region);
      Require(image >= 0 && image < x[0], "the batch index ", image, " is out of range");
      down.Clear();
      describe(region, 2, down);
      across.Clear();
      describe(region, 3, across);
      const int64_t terms = down.most() * across.most();
      const int64_t batch = std::clamp<int64_t>(kTermsInTable / terms, 1, kPointsInBatch);
      pixels.resize(terms * batch);
      weights.resize(terms * batch);
      for (int64_t first = 0; first < bins; first += batch) {
        const int64_t count = std::min(batch, bins - first);
        for (int64_t p = 0; p < count; ++p) {
          const int64_t bin_row = (first + p) / y[3];
          const int64_t bin_column = (first + p) % y[3];
          for (int64_t i = 0, term = p; i < down.most(); ++i) {
            const auto [row, row_weight] = down.at(bin_row, i, combine);
            for (int64_t j = 0; j < across.most(); ++j, term += batch) {
              const auto [column, weight] = across.at(bin_column, j, combine);
              pixels[term] = row < 0 || column < 0 ? -1 : row * x[3] + column;
              weights[term] = static_cast<T>(row_weight * weight);
            }
          }
        }
        reader.Read({pixels.data(), weights.data(), terms, batch, count, combine}, image, 0, x[1],
                    &context.Output<T>(0)[region * x[1] * bins + first], bins);
      }
    }
  });
}

// Samples one bin of a side linearly, at points in ascending order, and lists each pixel that they
// touch once. In the mode "max", the maximum is taken over the four weighted pixels of each sample,
// not over their sum. That is what ONNX's reference implementation does. Only a pixel's least and
// greatest weight then matter.
class SampledBin {
 public:
  void Sample(double x, int64_t size) {
    const auto limit = static_cast<double>(size);
    const bool is_inside = x >= -1 && x <= limit;
    if (!is_inside || size == 0) {
      has_zero_ = true;
      return;
    }
    x = std::clamp(x, 0.0, limit - 1);
    const auto below = static_cast<int64_t>(x);
    const double fraction = x - static_cast<double>(below);
    Touch(below, 1 - fraction);
    if (fraction > 0) Touch(below + 1, fraction);
    has_zero_ = has_zero_ || fraction == 0;
  }

  // Adds this bin to a side, and starts the next.
  void End(Combine combine, int64_t points, RegionSide& side) {
    for (const auto& [position, sum, least, greatest] : pixels_) {
      side.Add(position, combine == Combine::kMax ? greatest : sum / static_cast<double>(points));
      if (combine == Combine::kMax && least != greatest) side.Add(position, least);
    }
    if (combine == Combine::kMax && has_zero_) side.Add(-1, 0);
    side.EndBin();
    pixels_.clear();
    has_zero_ = false;
  }

 private:
  struct Pixel {
    int64_t position;
    double sum;
    double least;
    double greatest;
  };

  void Touch(int64_t position, double weight) {
    for (Pixel& pixel : std::span(pixels_).last(std::min<size_t>(pixels_.size(), 2))) {
      if (pixel.position != position) continue;
      pixel = {position, pixel.sum + weight, std::min(pixel.least, weight),
               std::max(pixel.greatest, weight)};
      return;
    }
    pixels_.push_back({position, weight, weight, weight});
  }

  std::vector<Pixel> pixels_;
  bool has_zero_ = false;
};

template <class T>
void RoiAlign(const KernelContext& context) {
  constexpr double kMostPoints = 1 << 12;
  const Attributes attributes = context.attributes();
  const Combine combine =
      attributes.Choose("mode", {"avg", "max"}) == 0 ? Combine::kSum : Combine::kMax;
  const double shift =
      attributes.String("coordinate_transformation_mode") == "half_pixel" ? 0.5 : 0;
  const T scale = attributes.Float("spatial_scale");
  const int64_t ratio = attributes.Int("sampling_ratio");
  const auto describe = [&](int64_t region, size_t axis, RegionSide& side) {
    const T* corner = context.Input<T>(1).data() + 4 * region + (3 - axis);
    const T length = shift == 0 ? std::max<T>(corner[2] * scale - corner[0] * scale, 1)
                                : corner[2] * scale - corner[0] * scale;
    const int64_t bins = context.output(0).shape()[axis];
    const T bin_length = length / static_cast<T>(bins);
    const double wanted = ratio > 0 ? static_cast<double>(ratio) : std::ceil(bin_length);
    Require(wanted <= kMostPoints, "a bin of region ", region,
            " is past the limit of 4096 samples on a side");
    const auto points = static_cast<int64_t>(std::max(wanted, 0.0));
    const double start = corner[0] * scale - shift;
    SampledBin sampled;
    for (int64_t bin = 0; bin < bins; ++bin) {
      for (int64_t i = 0; i < points; ++i) {
        const auto point = static_cast<double>(bin_length < 0 ? points - 1 - i : i);
        sampled.Sample(start + (static_cast<double>(bin) + (point + 0.5) / wanted) * bin_length,
                       context.input(0).shape()[axis]);
      }
      sampled.End(combine, points, side);
    }
  };
  PoolRegions<T>(context, combine, describe,
                 [&](int64_t region) { return context.Input<int64_t>(2)[region]; });
}

template <class T>
void MaxRoiPool(const KernelContext& context) {
  const Shape x = context.input(0).shape();
  const Shape y = context.output(0).shape();
  const T scale = context.attributes().Float("spatial_scale");
  const T* regions = context.Input<T>(1).data();
  const auto describe = [&](int64_t region, size_t axis, RegionSide& side) {
    const T* corner = regions + 5 * region + (4 - axis);
    const T first = std::round(corner[0] * scale);
    const T length =
        std::max<T>(std::round(corner[2] * scale) - first + 1, 1) / static_cast<T>(y[axis]);
    const auto inside = [&](T position) {
      return std::clamp<int64_t>(ConvertNumber<int64_t>(first + position), 0, x[axis]);
    };
    for (int64_t bin = 0; bin < y[axis]; ++bin) {
      const int64_t end = inside(std::ceil(static_cast<T>(bin + 1) * length));
      for (int64_t i = inside(std::floor(static_cast<T>(bin) * length)); i < end; ++i) {
        side.Add(i, 1);
      }
      side.EndBin();
    }
  };
  PoolRegions<T>(context, Combine::kMax, describe,
                 [&](int64_t region) { return ConvertNumber<int64_t>(regions[5 * region]); });
}

}  // namespace

Kernel MakeRoiAlign(PrepareContext& context) {
  return KernelByType<kOnnxRoiAlignTypes>(context, []<class T> { return RoiAlign<T>; });
}

Kernel MakeMaxRoiPool(PrepareContext& context) {
  return KernelByType<kOnnxMaxRoiPoolTypes>(context, []<class T> { return MaxRoiPool<T>; });
}

}  // namespace tenon::cpu
