// Resize, one axis at a time: every filter is a product of one-dimensional ones.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "providers/cpu/compute/around_axis.h"
#include "providers/cpu/compute/parallel.h"
#include "providers/cpu/kernels.h"
#include "tenon/resampling.hpp"

namespace tenon::cpu {
namespace {

using Filter = Resampling::Filter;

struct Tap {
  int64_t source;
  float weight;
};

// The weighted inputs of each output along one axis.
class Taps {
 public:
  Taps(const Attributes& attributes, const Resampling& resampling, size_t axis)
      : axis_(axis),
        size_(resampling.input[axis]),
        cubic_(attributes.Float("cubic_coeff_a", -0.75F)),
        excludes_outside_(attributes.Flag("exclude_outside")),
        narrowing_(attributes.Flag("antialias") ? std::min(resampling.scale(axis), 1.0) : 1) {
    for (int64_t index = 0; index < resampling.output[axis]; ++index) {
      const double position = resampling.Position(axis, index);
      if (resampling.crops() && (position < 0 || position > static_cast<double>(size_ - 1))) {
        outside_.push_back(index);
        taps_.push_back({0, 0});
      } else if (resampling.filter == Filter::kNearest) {
        taps_.push_back({resampling.Nearest(axis, index), 1});
      } else {
        AddAround(position, resampling.filter);
      }
      starts_.push_back(taps_.size());
    }
  }

  size_t axis() const { return axis_; }
  int64_t count() const { return std::ssize(starts_) - 1; }
  std::span<const Tap> of(int64_t index) const {
    return {taps_.data() + starts_[index], taps_.data() + starts_[index + 1]};
  }
  // The outputs that get the extrapolation value.
  std::span<const int64_t> outside() const { return outside_; }

  bool is_identity() const {
    int64_t next = 0;
    return count() == size_ && std::ssize(taps_) == size_ && outside_.empty() &&
           std::ranges::all_of(taps_, [&](const Tap& tap) { return tap.source == next++; });
  }

 private:
  double Weight(double distance, Filter filter) const {
    const double x = std::abs(distance) * narrowing_;
    if (filter == Filter::kLinear) return std::max(1 - x, 0.0);
    if (x < 1) return ((cubic_ + 2) * x - (cubic_ + 3)) * x * x + 1;
    return x < 2 ? cubic_ * (x - 1) * (x - 2) * (x - 2) : 0;
  }

  void AddAround(double position, Filter filter) {
    const double reach = (filter == Filter::kLinear ? 1 : 2) / narrowing_;
    const auto last = static_cast<int64_t>(std::floor(position + reach));
    double total = 0;
    for (auto source = static_cast<int64_t>(std::ceil(position - reach)); source <= last;
         ++source) {
      const int64_t inside = std::clamp<int64_t>(source, 0, size_ - 1);
      const double weight = Weight(static_cast<double>(source) - position, filter);
      if (weight == 0 || (excludes_outside_ && inside != source)) continue;
      taps_.push_back({inside, static_cast<float>(weight)});
      total += weight;
    }
    if (taps_.size() == starts_.back()) taps_.push_back({0, 0});
    for (Tap& tap : std::span(taps_).subspan(starts_.back())) {
      tap.weight = static_cast<float>(tap.weight / total);
    }
  }

  size_t axis_;
  int64_t size_;
  double cubic_;
  bool excludes_outside_;
  double narrowing_;  // Antialiasing stretches the filter by the inverse.
  std::vector<Tap> taps_;
  std::vector<size_t> starts_ = {0};
  std::vector<int64_t> outside_;
};

void Blend(std::span<const Tap> taps, const float* lines, int64_t width, float* output) {
  const float* first = lines + taps[0].source * width;
  for (int64_t i = 0; i < width; ++i) output[i] = taps[0].weight * first[i];
  for (const Tap& tap : taps.subspan(1)) {
    const float* line = lines + tap.source * width;
    for (int64_t i = 0; i < width; ++i) output[i] += tap.weight * line[i];
  }
}

void Resample(const Context& context, const Taps& taps, Shape shape, const float* input,
              float* output) {
  const AroundAxis around(shape, taps.axis());
  const int64_t count = taps.count();
  if (around.inner == 1) {
    return ParallelItems(context, around.outer, count, [&](int64_t row) {
      for (int64_t i = 0; i < count; ++i) {
        Blend(taps.of(i), input + row * around.size, 1, output + row * count + i);
      }
    });
  }
  ParallelItems(context, around.outer * count, around.inner, [&](int64_t line) {
    Blend(taps.of(line % count), input + line / count * around.size * around.inner, around.inner,
          output + line * around.inner);
  });
}

void Extrapolate(const KernelContext& context, const Taps& taps) {
  const AroundAxis around(context.output(0).shape(), taps.axis());
  const float value = context.attributes().Float("extrapolation_value", 0);
  float* output = context.Output<float>(0).data();
  for (const int64_t index : taps.outside()) {
    for (int64_t outer = 0; outer < around.outer; ++outer) {
      std::fill_n(output + (outer * around.size + index) * around.inner, around.inner, value);
    }
  }
}

void Resize(const KernelContext& context) {
  const Resampling resampling(context);
  // Axes that shrink go first, so that no result on the way is larger than both ends.
  std::vector<Taps> passes;
  for (const bool shrinks : {true, false}) {
    for (size_t axis = resampling.input.size(); axis-- > 0;) {
      if ((resampling.output[axis] < resampling.input[axis]) != shrinks) continue;
      if (passes.emplace_back(context.attributes(), resampling, axis).is_identity()) {
        passes.pop_back();
      }
    }
  }
  const float* input = context.Input<float>(0).data();
  float* result = context.Output<float>(0).data();
  if (passes.empty()) std::memcpy(result, input, context.output(0).bytes());
  Dims shape = resampling.input;
  for (const Taps& taps : passes) {
    const int64_t count = ElementCount(shape) / shape[taps.axis()] * taps.count();
    float* output = &taps == &passes.back() ? result : context.Scratch<float>(count);
    Resample(context, taps, shape, input, output);
    shape[taps.axis()] = taps.count();
    input = output;
  }
  for (const Taps& taps : passes) Extrapolate(context, taps);
}

}  // namespace

Kernel MakeResize(PrepareContext& /*context*/) { return {Resize}; }

}  // namespace tenon::cpu
