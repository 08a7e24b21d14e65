// Resize. Every filter is separable, so the kernel resamples one axis at a time.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "tenon/resampling.hpp"

namespace tenon::cpu {
namespace {

struct WeightedPixel {
  int64_t source;
  double weight;
};

// For each output position along one axis, the input positions that it blends and their weights.
class Taps {
 public:
  Taps(const Attributes& attributes, const Resampling& resampling, size_t axis)
      : axis_(axis),
        size_(resampling.input[axis]),
        cubic_(attributes.Float("cubic_coeff_a")),
        excludes_outside_(attributes.Flag("exclude_outside")),
        narrowing_(attributes.Flag("antialias") ? std::min(resampling.scale(axis), 1.0) : 1) {
    for (int64_t index = 0; index < resampling.output[axis]; ++index) {
      const double position = resampling.Position(axis, index);
      if (resampling.crops() && (position < 0 || position > static_cast<double>(size_ - 1))) {
        outside_.push_back(index);
        taps_.push_back({0, 0});
      } else if (resampling.filter == Resampling::Filter::kNearest) {
        taps_.push_back({resampling.Nearest(axis, index), 1});
      } else {
        AddAround(position, resampling.filter);
      }
      starts_.push_back(taps_.size());
    }
  }

  size_t axis() const { return axis_; }
  int64_t count() const { return std::ssize(starts_) - 1; }
  std::span<const WeightedPixel> of(int64_t index) const {
    return {taps_.data() + starts_[index], taps_.data() + starts_[index + 1]};
  }
  // The outputs that get the extrapolation value.
  std::span<const int64_t> outside() const { return outside_; }

  bool is_identity() const {
    int64_t next = 0;
    return count() == size_ && std::ssize(taps_) == size_ && outside_.empty() &&
           std::ranges::all_of(taps_,
                               [&](const WeightedPixel& tap) { return tap.source == next++; });
  }

 private:
  double Weight(double distance, Resampling::Filter filter) const {
    const double x = std::abs(distance) * narrowing_;
    if (filter == Resampling::Filter::kLinear) return std::max(1 - x, 0.0);
    if (x < 1) return ((cubic_ + 2) * x - (cubic_ + 3)) * x * x + 1;
    return x < 2 ? cubic_ * (x - 1) * (x - 2) * (x - 2) : 0;
  }

  void AddAround(double position, Resampling::Filter filter) {
    const double reach = (filter == Resampling::Filter::kLinear ? 1 : 2) / narrowing_;
    const auto last = static_cast<int64_t>(std::floor(position + reach));
    double total = 0;
    for (auto source = static_cast<int64_t>(std::ceil(position - reach)); source <= last;
         ++source) {
      const int64_t inside = std::clamp<int64_t>(source, 0, size_ - 1);
      const double weight = Weight(static_cast<double>(source) - position, filter);
      if (weight == 0 || (excludes_outside_ && inside != source)) continue;
      taps_.push_back({inside, weight});
      total += weight;
    }
    if (taps_.size() == starts_.back()) taps_.push_back({0, 0});
    for (WeightedPixel& tap : std::span(taps_).subspan(starts_.back())) {
      tap.weight /= total;
    }
  }

  size_t axis_;
  int64_t size_;
  double cubic_;
  bool excludes_outside_;
  double narrowing_;  // Antialiasing stretches the filter by the inverse of this factor.
  std::vector<WeightedPixel> taps_;
  std::vector<size_t> starts_ = {0};
  std::vector<int64_t> outside_;
};

template <class T>
void Blend(std::span<const WeightedPixel> taps, const T* lines, int64_t width, T* output) {
  const T* first = lines + taps[0].source * width;
  for (int64_t i = 0; i < width; ++i) output[i] = static_cast<T>(taps[0].weight) * first[i];
  for (const WeightedPixel& tap : taps.subspan(1)) {
    const T* line = lines + tap.source * width;
    for (int64_t i = 0; i < width; ++i) output[i] += static_cast<T>(tap.weight) * line[i];
  }
}

template <class T>
void Resample(const Context& context, const Taps& taps, Shape shape, const T* input, T* output) {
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

// Resamples one axis by nearest neighbour, which only copies elements.
template <class Element>
void Pick(const Context& context, const Taps& taps, Shape shape, const Element* input,
          Element* output) {
  const AroundAxis around(shape, taps.axis());
  const int64_t count = taps.count();
  ParallelRanges(context, around.outer * count, around.inner, [&](int64_t begin, int64_t end) {
    const Element* lines = input + begin / count * around.size * around.inner;
    for (int64_t line = begin, i = begin % count; line < end; ++line, ++i) {
      if (i == count) {
        i = 0;
        lines += around.size * around.inner;
      }
      const int64_t source = taps.of(i)[0].source;
      if (around.inner == 1) {
        output[line] = lines[source];
      } else {
        std::copy_n(lines + source * around.inner, around.inner, output + line * around.inner);
      }
    }
  });
}

void Extrapolate(const KernelContext& context, const Taps& taps) {
  const TensorView output = context.output(0);
  const AroundAxis around(output.shape(), taps.axis());
  const float value = context.attributes().Float("extrapolation_value");
  for (const int64_t index : taps.outside()) {
    for (int64_t line = 0; line < around.lines(); ++line) {
      StoreRounded(output.type(), output.data(), around.start_of(line) + index * around.inner,
                   value);
    }
  }
}

// Plans a pass for each axis that changes. Axes that shrink go first, so that no intermediate
// result is larger than both the input and the output.
std::vector<Taps> PlanPasses(const Attributes& attributes, const Resampling& resampling) {
  std::vector<Taps> passes;
  for (const bool shrinks : {true, false}) {
    for (size_t axis = resampling.input.size(); axis-- > 0;) {
      if ((resampling.output[axis] < resampling.input[axis]) != shrinks) continue;
      if (passes.emplace_back(attributes, resampling, axis).is_identity()) passes.pop_back();
    }
  }
  return passes;
}

template <class T>
void RunPasses(const KernelContext& context, const std::vector<Taps>& passes, const void* source,
               void* result, void (*pass)(const Context&, const Taps&, Shape, const T*, T*)) {
  const auto* input = static_cast<const T*>(source);
  Dims shape = context.input(0).shape();
  if (passes.empty()) std::memcpy(result, input, ElementCount(shape) * sizeof(T));
  for (const Taps& taps : passes) {
    const int64_t count = ElementCount(shape) / shape[taps.axis()] * taps.count();
    T* output = &taps == &passes.back() ? static_cast<T*>(result) : context.Scratch<T>(count);
    pass(context, taps, shape, input, output);
    shape[taps.axis()] = taps.count();
    input = output;
  }
}

void Resize(const KernelContext& context) {
  const Resampling resampling(context);
  const std::vector<Taps> passes = PlanPasses(context.attributes(), resampling);
  const TensorView input = context.input(0);
  const TensorView output = context.output(0);
  if (resampling.filter == Resampling::Filter::kNearest) {
    DispatchSize(SizeOf(input.type()), [&]<class Element> {
      RunPasses(context, passes, input.data(), output.data(), Pick<Element>);
    });
  } else if (input.type() == kFloat32) {
    RunPasses(context, passes, input.data(), output.data(), Resample<float>);
  } else {
    auto* results = context.Scratch<double>(output.count());
    RunPasses(context, passes, NumbersAs<double>(context, input).data(), results, Resample<double>);
    for (int64_t i = 0; i < output.count(); ++i) {
      StoreRounded(output.type(), output.data(), i, results[i]);
    }
  }
  for (const Taps& taps : passes) Extrapolate(context, taps);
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
