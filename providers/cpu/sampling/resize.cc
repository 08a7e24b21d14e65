// Resize. This file finds what each axis samples, and writes the extrapolation value.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/sampling/resize_axes.h"
#include "tenon/resampling.hpp"

namespace tenon::cpu {
namespace {

// The linear or the cubic filter of one axis.
class AxisFilter {
 public:
  AxisFilter(const Attributes& attributes, const Resampling& resampling, size_t axis)
      : is_linear_(resampling.filter == Resampling::Filter::kLinear),
        last_(resampling.input[axis] - 1),
        cubic_(attributes.Float("cubic_coeff_a")),
        excludes_outside_(attributes.Flag("exclude_outside")),
        narrowing_(attributes.Flag("antialias") ? std::min(resampling.scale(axis), 1.0) : 1),
        reach_((is_linear_ ? 1 : 2) / narrowing_) {}

  int64_t most_taps() const { return static_cast<int64_t>(2 * reach_) + 2; }

  // Writes the taps around a position, and returns their number.
  int64_t Around(double position, WeightedPixel* taps) const {
    if (is_linear_ && narrowing_ == 1 && position >= 0 && position < static_cast<double>(last_)) {
      const auto below = static_cast<int64_t>(position);
      const double fraction = position - static_cast<double>(below);
      taps[0] = {below, 1 - fraction};
      taps[1] = {below + 1, fraction};
      return fraction > 0 ? 2 : 1;
    }
    const auto first = static_cast<int64_t>(std::floor(position - reach_)) + 1;
    int64_t count = 0;
    double total = 0;
    for (int64_t source = first; static_cast<double>(source) < position + reach_; ++source) {
      const int64_t inside = std::clamp<int64_t>(source, 0, last_);
      const double weight = Weight(static_cast<double>(source) - position);
      if (weight == 0 || (excludes_outside_ && inside != source)) continue;
      taps[count++] = {inside, weight};
      total += weight;
    }
    if (count == 0) taps[count++] = {0, 0};
    for (int64_t i = 0; i < count && total != 1; ++i) taps[i].weight /= total;
    return count;
  }

 private:
  double Weight(double distance) const {
    const double x = std::abs(distance) * narrowing_;
    if (is_linear_) return std::max(1 - x, 0.0);
    if (x < 1) return ((cubic_ + 2) * x - (cubic_ + 3)) * x * x + 1;
    return x < 2 ? cubic_ * (x - 1) * (x - 2) * (x - 2) : 0;
  }

  bool is_linear_;
  int64_t last_;
  double cubic_;
  bool excludes_outside_;
  double narrowing_;  // Antialiasing stretches the filter by the inverse of this factor.
  double reach_;
};

}  // namespace

Taps::Taps(const Context& context, const Resampling& resampling, size_t axis)
    : axis_(axis), size_(resampling.input[axis]), count_(resampling.output[axis]) {
  const AxisFilter filter(context.attributes(), resampling, axis);
  const bool is_nearest = resampling.filter == Resampling::Filter::kNearest;
  taps_ =
      context.Scratch<WeightedPixel>(CheckedCount({count_, is_nearest ? 1 : filter.most_taps()}));
  starts_ = context.Scratch<int64_t>(count_ + 1);
  int64_t used = starts_[0] = 0;
  for (int64_t index = 0; index < count_; ++index) {
    const double position =
        is_nearest && !resampling.crops() ? 0 : resampling.Position(axis, index);
    int64_t added = 1;
    const bool is_inside = position >= 0 && position <= static_cast<double>(size_ - 1);
    if (resampling.crops() && !is_inside) {
      outside_.push_back(index);
      taps_[used] = {0, 0};
    } else if (is_nearest) {
      taps_[used] = {resampling.Nearest(axis, index), 1};
    } else {
      added = filter.Around(position, taps_ + used);
    }
    most_ = std::max(most_, added);
    starts_[index + 1] = used += added;
  }
}

bool Taps::is_identity() const {
  if (count_ != size_ || most_ != 1 || !outside_.empty()) return false;
  int64_t next = 0;
  return std::all_of(taps_, taps_ + count_,
                     [&](const WeightedPixel& tap) { return tap.source == next++; });
}

namespace {

// Positions are a linear function of the index, so the two ends decide.
bool KeepsAxis(const Resampling& resampling, size_t axis) {
  const int64_t last = resampling.input[axis] - 1;
  return resampling.output[axis] == last + 1 && resampling.scale(axis) == 1 &&
         resampling.Position(axis, 0) == 0 &&
         resampling.Position(axis, last) == static_cast<double>(last);
}

void Extrapolate(const KernelContext& context, const Taps& taps) {
  const TensorView output = context.output(0);
  const AroundAxis around(output.shape(), taps.axis());
  const std::span<const int64_t> outside = taps.outside();
  const Strided whole = {output.data(), SizeOf(output.type()), {around.size * around.inner, 1}};
  for (size_t begin = 0, end = 1; begin < outside.size(); begin = end++) {
    while (end < outside.size() && outside[end] == outside[end - 1] + 1) ++end;
    std::array<uint64_t, 2> value = {};
    StoreRounded(output.type(), value.data(), 0, context.attributes().Float("extrapolation_value"));
    CopyStrided(context, Dims{around.outer, static_cast<int64_t>(end - begin) * around.inner},
                whole.Advanced(outside[begin] * around.inner),
                {value.data(), whole.element_size, {0, 0}});
  }
}

void Resize(const KernelContext& context) {
  const Resampling resampling(context);
  std::vector<Taps> axes;
  for (size_t axis = 0; axis < resampling.input.size(); ++axis) {
    if (KeepsAxis(resampling, axis)) continue;
    if (axes.emplace_back(context, resampling, axis).is_identity()) axes.pop_back();
  }
  if (axes.empty()) {
    return CopyStrided(context, resampling.output, Strided::Dense(context.output(0)),
                       Strided::Dense(context.input(0)));
  }
  (resampling.filter == Resampling::Filter::kNearest ? ResizeNearest : ResizeFiltered)(context,
                                                                                       axes);
  for (const Taps& taps : axes) Extrapolate(context, taps);
}

}  // namespace

// Declines to interpolate types such as float16, so that the host widens them to float32.
void CheckResize(PrepareContext& context) {
  const bool moves = context.attributes().String("mode") == "nearest";
  if ((!moves && !(kNumbers | kBools).contains(context.input(0).type())) ||
      (context.input(1) && kHalves.contains(context.input(1).type()))) {
    Fail(TENON_UNSUPPORTED, "no kernel for ", context.input(0).type());
  }
}

Kernel MakeResize(PrepareContext& /*context*/) { return {Resize}; }

}  // namespace tenon::cpu
