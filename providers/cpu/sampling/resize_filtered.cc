// Resize with a linear or a cubic filter. A pass views its input as planes of lines, and resamples
// two neighbouring axes at once: *down* blends whole lines, and *across* blends within a line. The
// lines between the two steps stay in the cache. Going across costs more, so it is done on the side
// that has fewer lines.

#include "providers/cpu/sampling/resize_axes.h"

#include <algorithm>

#include <limits>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/own_scratch.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/sampling/blend.h"

namespace tenon::cpu {
namespace {

// Converts between the elements of a tensor and the type Real that a pass computes in. The
// functions are null if those are the same.
template <class Real>
struct Elements {
  void* data;
  ElementType type = kTypeOf<Real>;
  void (*load)(ElementType, const void* data, int64_t first, int64_t count, Real* line) = nullptr;
  void (*store)(ElementType, void* data, int64_t first, int64_t count, const Real* line) = nullptr;
};

template <class T, class Real>
void LoadLine(ElementType /*type*/, const void* data, int64_t first, int64_t count, Real* line) {
  TENON_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) line[i] = static_cast<const T*>(data)[first + i];
}

template <class T, class Real>
void StoreLine(ElementType /*type*/, void* data, int64_t first, int64_t count, const Real* line) {
  constexpr auto kLow = static_cast<Real>(std::numeric_limits<T>::min());
  constexpr auto kHigh = static_cast<Real>(std::numeric_limits<T>::max());
  // Adding this leaves no bits for a fraction, so the sum is rounded half to even.
  constexpr Real kRounder = 1.5 / std::numeric_limits<Real>::epsilon();
  TENON_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    const Real above = line[i] > kLow ? line[i] : kLow;
    const Real rounded = (above < kHigh ? above : kHigh) + kRounder - kRounder;
    static_cast<T*>(data)[first + i] = static_cast<T>(static_cast<int32_t>(rounded));
  }
}

template <class Real>
Elements<Real> ElementsOf(Isa isa, TensorView tensor) {
  Elements<Real> elements = {tensor.data(), tensor.type()};
  if (tensor.type() == kTypeOf<Real>) return elements;
  constexpr TypeSet kVectorized =
      std::is_same_v<Real, float> ? TypeSet{kInt8, kUint8} : TypeSet{kInt16, kUint16, kInt32};
  if (kVectorized.contains(tensor.type())) {
    Dispatch<kVectorized>(tensor.type(), [&]<class T> {
      elements.load = Vectorized<LoadLine<T, Real>>(isa);
      elements.store = Vectorized<StoreLine<T, Real>>(isa);
    });
    return elements;
  }
  elements.load = [](ElementType type, const void* data, int64_t first, int64_t count, Real* line) {
    for (int64_t i = 0; i < count; ++i) {
      line[i] = static_cast<Real>(LoadNumber(type, data, first + i));
    }
  };
  elements.store = [](ElementType type, void* data, int64_t first, int64_t count,
                      const Real* line) {
    for (int64_t i = 0; i < count; ++i) StoreRounded(type, data, first + i, line[i]);
  };
  return elements;
}

// Resamples a line whose pixels have `channels` elements.
template <class Real>
class Across {
 public:
  Across(const Context& context, const Taps& taps, int64_t channels, int64_t lines)
      : isa_(IsaOf(context)), taps_(taps), channels_(channels) {
    // A table for vectors takes as long to make as a few lines take without it.
    constexpr int64_t kFewLines = 3;
    if (lines <= kFewLines && channels == 1) return;
    // With more taps than this, a table with an entry for each lane would outgrow the line.
    constexpr int64_t kMostLaneTaps = 64;
    const int64_t lanes = BlendVectorBytes(isa_) / sizeof(Real);
    const int64_t most = taps.most();
    if (channels < lanes && most <= kMostLaneTaps && taps.size() <= INT32_MAX / channels) {
      PlanLanes(context, taps, most, lanes);
    } else {
      PlanPixels(context, taps, most);
    }
  }

  // Whether the line must be followed by LaneTerms::kSlack elements.
  bool reads_on() const { return lanes_.has_value(); }

  void operator()(const Real* line, Real* output) const {
    if (lanes_) return BlendLanes(isa_, *lanes_, line, output);
    if (pixels_) return BlendPixels(isa_, *pixels_, line, channels_, channels_, output);
    for (int64_t i = 0; i < taps_.count(); ++i) {
      Real sum = -Real{0};
      for (const auto [source, weight] : taps_.of(i)) {
        sum += static_cast<Real>(weight) * line[source];
      }
      output[i] = sum;
    }
  }

 private:
  void PlanPixels(const Context& context, const Taps& taps, int64_t most) {
    const int64_t count = taps.count();
    auto* pixels = context.Scratch<int64_t>(CheckedCount({most, count}));
    auto* weights = context.Scratch<Real>(most * count);
    std::fill_n(pixels, most * count, -1);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t term = i; const auto [source, weight] : taps.of(i)) {
        pixels[term] = source;
        weights[term] = static_cast<Real>(weight);
        term += count;
      }
    }
    pixels_ = {pixels, weights, most, count, count, Combine::kSignedSum};
  }

  void PlanLanes(const Context& context, const Taps& taps, int64_t most, int64_t lanes) {
    using Index = LaneTerms<Real>::Index;
    const int64_t outputs = taps.count() * channels_;
    const int64_t vectors = CeilDiv(outputs, lanes);
    const int64_t entries = CheckedCount({vectors, most, lanes});
    auto* starts = context.Scratch<int64_t>(vectors);
    auto* indices = context.Scratch<Index>(entries);
    auto* weights = context.Scratch<Real>(entries);
    std::fill_n(indices, entries, 0);
    std::fill_n(weights, entries, 0);
    int64_t reach = 0;
    for (int64_t vector = 0; vector < vectors; ++vector) {
      const int64_t first = vector * lanes;
      const int64_t end = std::min(first + lanes, outputs);
      const int64_t first_pixel = first / channels_;
      const int64_t end_pixel = CeilDiv(end, channels_);
      int64_t lowest = taps.size();
      for (int64_t i = first_pixel; i < end_pixel; ++i) {
        lowest = std::min(lowest, taps.of(i)[0].source);
      }
      starts[vector] = lowest * channels_;
      for (int64_t i = first, pixel = first_pixel; i < end; ++i) {
        if (i == (pixel + 1) * channels_) ++pixel;
        int64_t entry = first * most + i - first;
        for (const auto [source, weight] : taps.of(pixel)) {
          indices[entry] = static_cast<Index>((source - lowest - pixel) * channels_ + i);
          weights[entry] = static_cast<Real>(weight);
          reach = std::max<int64_t>(reach, indices[entry] + 1);
          entry += lanes;
        }
      }
    }
    lanes_ = {starts, indices, weights, most, reach, outputs};
  }

  Isa isa_;
  const Taps& taps_;
  int64_t channels_;
  std::optional<Terms<Real>> pixels_;
  std::optional<LaneTerms<Real>> lanes_;
};

// One of `down` and `across` may be missing.
template <class Real>
struct ResizePass {
  Elements<Real> input;
  Elements<Real> output;
  const Taps* down;
  const Across<Real>* across;
  int64_t input_lines;  // In all planes.
  int64_t input_width;  // The number of elements in a line.
  int64_t output_width;
};

// Computes lines of a pass on one thread.
template <class Real>
class LineMaker {
 public:
  LineMaker(const Context& own, const ResizePass<Real>& pass) : isa_(IsaOf(own)), pass_(pass) {
    if (pass.across != nullptr) {
      before_across_ = own.Scratch<Real>(pass.input_width + LaneTerms<Real>::kSlack);
      std::fill_n(before_across_ + pass.input_width, LaneTerms<Real>::kSlack, 0);
    }
    if (pass.output.store != nullptr) before_store_ = own.Scratch<Real>(pass.output_width);
    if (pass.down == nullptr) return;
    const Taps& down = *pass.down;
    is_across_first_ = pass.across != nullptr && down.count() > down.size();
    pixels_.resize(down.most());
    weights_.resize(pixels_.size());
    if (!is_across_first_ && pass.input.load == nullptr) return;
    int64_t slots = 1;
    for (int64_t i = 0; i < down.count(); ++i) {
      while (slots <= down.of(i).back().source - down.of(i).front().source) slots *= 2;
    }
    held_.assign(slots, -1);
    ring_width_ = is_across_first_ ? pass.output_width : pass.input_width;
    ring_ = own.Scratch<Real>(slots * ring_width_);
  }

  // Lines are counted through all planes.
  void Make(int64_t line) {
    const Elements<Real>& output = pass_.output;
    const int64_t first = line * pass_.output_width;
    Real* result = output.store ? before_store_ : static_cast<Real*>(output.data) + first;
    if (pass_.down == nullptr) {
      InputAcross(line, result);
    } else if (pass_.across == nullptr || is_across_first_) {
      Down(line, pass_.output_width, result);
    } else {
      Down(line, pass_.input_width, before_across_);
      (*pass_.across)(before_across_, result);
    }
    if (output.store) output.store(output.type, output.data, first, pass_.output_width, result);
  }

 private:
  const Real* InputLine(int64_t line) const {
    return static_cast<const Real*>(pass_.input.data) + line * pass_.input_width;
  }

  void Load(int64_t line, Real* target) const {
    const Elements<Real>& input = pass_.input;
    const int64_t width = pass_.input_width;
    if (input.load) return input.load(input.type, input.data, line * width, width, target);
    std::copy_n(InputLine(line), width, target);
  }

  void InputAcross(int64_t line, Real* target) const {
    const Across<Real>& across = *pass_.across;
    // Only the last lines lack the slack after them.
    const bool has_slack =
        (pass_.input_lines - line - 1) * pass_.input_width >= LaneTerms<Real>::kSlack;
    if (pass_.input.load == nullptr && (has_slack || !across.reads_on())) {
      return across(InputLine(line), target);
    }
    Load(line, before_across_);
    across(before_across_, target);
  }

  // Returns the slot of the ring that has this input line, prepared for going down.
  int64_t SlotOf(int64_t line) {
    const int64_t slot = line & (std::ssize(held_) - 1);
    if (std::exchange(held_[slot], line) == line) return slot;
    Real* target = ring_ + slot * ring_width_;
    is_across_first_ ? InputAcross(line, target) : Load(line, target);
    return slot;
  }

  void Down(int64_t line, int64_t width, Real* target) {
    const Taps& down = *pass_.down;
    if (line < plane_start_ || line >= plane_start_ + down.count()) {
      plane_start_ = line / down.count() * down.count();
      top_ = line / down.count() * down.size();
    }
    int64_t count = 0;
    for (const auto [source, weight] : down.of(line - plane_start_)) {
      pixels_[count] = ring_ != nullptr ? SlotOf(top_ + source) : top_ + source;
      weights_[count++] = static_cast<Real>(weight);
    }
    BlendPixels<Real>(isa_, {pixels_.data(), weights_.data(), count, 1, 1, Combine::kSignedSum},
                      ring_ != nullptr ? ring_ : InputLine(0), width, width, target);
  }

  Isa isa_;
  const ResizePass<Real>& pass_;
  bool is_across_first_ = false;
  // The first line of the current plane, in the output and in the input.
  int64_t plane_start_ = 0;
  int64_t top_ = 0;
  Real* before_across_ = nullptr;
  Real* before_store_ = nullptr;
  // The latest input lines, if they have to be converted or resampled before going down.
  Real* ring_ = nullptr;
  int64_t ring_width_ = 0;
  std::vector<int64_t> held_;  // The line in each slot.
  std::vector<int64_t> pixels_;
  std::vector<Real> weights_;
};

// The axes of a pass. If there are two, only axes of size 1 lie between them.
struct PassAxes {
  double growth() const {
    const auto factor = [](const Taps* taps) {
      return taps ? static_cast<double>(taps->count()) / static_cast<double>(taps->size()) : 1;
    };
    return factor(down) * factor(across);
  }

  const Taps* down;
  const Taps* across;
};

// Passes that shrink go first, so that no intermediate result is larger than both the input and the
// output.
std::vector<PassAxes> PlanPasses(Shape shape, std::span<const Taps> axes) {
  constexpr int64_t kShortestLine = 16;
  std::vector<PassAxes> passes;
  for (size_t left = axes.size(); left > 0;) {
    const Taps* last = &axes[--left];
    PassAxes pass = {last, nullptr};
    if (left > 0 && AroundAxis(shape, axes[left - 1].axis() + 1, last->axis()).size == 1) {
      pass = {&axes[--left], last};
    } else if (AroundAxis(shape, last->axis()).inner < kShortestLine) {
      pass = {nullptr, last};
    }
    passes.insert(passes.begin(), pass);
  }
  std::ranges::stable_partition(passes, [](const PassAxes& pass) { return pass.growth() < 1; });
  return passes;
}

template <class Real>
void RunPasses(const KernelContext& context, std::span<const Taps> axes) {
  Dims shape = context.input(0).shape();
  Elements<Real> input = ElementsOf<Real>(IsaOf(context), context.input(0));
  const std::vector<PassAxes> passes = PlanPasses(shape, axes);
  for (const PassAxes& each : passes) {
    const size_t line_axis = each.across ? each.across->axis() : each.down->axis() + 1;
    const int64_t input_width = ElementCount(Shape(shape).subspan(line_axis));
    const int64_t input_lines = ElementCount(shape) / input_width;
    std::optional<Across<Real>> across;
    if (each.across) {
      across.emplace(context, *each.across, input_width / each.across->size(), input_lines);
    }
    for (const Taps* taps : {each.down, each.across}) {
      if (taps != nullptr) shape[taps->axis()] = taps->count();
    }
    const int64_t width = ElementCount(Shape(shape).subspan(line_axis));
    const Elements<Real> output = &each == &passes.back()
                                      ? ElementsOf<Real>(IsaOf(context), context.output(0))
                                      : Elements<Real>{context.Scratch<Real>(ElementCount(shape))};
    const ResizePass<Real> pass = {input,       output,      each.down, across ? &*across : nullptr,
                                   input_lines, input_width, width};
    ParallelRangesWithScratch(context, ElementCount(shape) / width, input_width + width,
                              [&](const Context& own, int64_t begin, int64_t end) {
                                LineMaker<Real> maker(own, pass);
                                for (int64_t line = begin; line < end; ++line) maker.Make(line);
                              });
    input = output;
  }
}

}  // namespace

// A float has 16 bits to spare for the fraction of a byte.
void ResizeFiltered(const KernelContext& context, std::span<const Taps> axes) {
  const bool fits_floats = TypeSet{kFloat32, kInt8, kUint8}.contains(context.input(0).type());
  fits_floats ? RunPasses<float>(context, axes) : RunPasses<double>(context, axes);
}

}  // namespace tenon::cpu
