#include "providers/cpu/conv/window_spans.h"

#include <algorithm>
#include <vector>

#include "providers/cpu/common/parallel.h"

namespace tenon::cpu {
namespace {

// The taps of one window along one axis. Those from `begin` up to `end` lie inside the image.
struct TapRange {
  TapRange(const Window& window, size_t axis, int64_t output) {
    const int64_t origin = output * window.strides[axis] - window.before[axis];
    const auto taps_before = [&](int64_t limit) {
      return std::min(CeilDiv(std::max<int64_t>(limit - origin, 0), window.dilations[axis]),
                      window.kernel[axis]);
    };
    begin = taps_before(0);
    end = taps_before(window.input[axis]);
  }

  bool operator==(const TapRange&) const = default;

  int64_t begin;
  int64_t end;
};

// Consecutive outputs along the last axis that have the same range of taps.
struct Stretch {
  int64_t first;
  int64_t count;
  TapRange taps;
};

std::vector<Stretch> Stretches(const Window& window, size_t axis) {
  std::vector<Stretch> stretches;
  for (int64_t output = 0; output < window.output[axis]; ++output) {
    const TapRange taps(window, axis, output);
    if (stretches.empty() || stretches.back().taps != taps) stretches.push_back({output, 0, taps});
    ++stretches.back().count;
  }
  return stretches;
}

// Combines the taps of the earlier axes with those of one more.
void Extend(const Window& window, size_t axis, int64_t output, const TapRange& range,
            const std::vector<Tap>& outer, std::vector<Tap>& taps) {
  const int64_t origin = output * window.strides[axis] - window.before[axis];
  taps.clear();
  for (const Tap& tap : outer) {
    for (int64_t k = range.begin; k < range.end; ++k) {
      taps.push_back({tap.input * window.input[axis] + origin + k * window.dilations[axis],
                      tap.weight * window.kernel[axis] + k});
    }
  }
}

}  // namespace

void ForEachWindowSpan(const Context& context, const Window& window, int64_t images,
                       absl::FunctionRef<void(const WindowSpan&)> body) {
  const size_t last = window.output.size() - 1;
  const int64_t width = window.output[last];
  const Shape outer_shape = Shape(window.output).first(last);
  const int64_t rows = ElementCount(outer_shape);
  const Dims row_strides = Strides(outer_shape);
  const std::vector<Stretch> stretches = Stretches(window, last);
  ParallelRanges(context, images * rows, width, [&](int64_t begin, int64_t end) {
    std::vector<Tap> outer;
    std::vector<Tap> taps;
    for (int64_t row = begin; row < end; ++row) {
      outer.assign(1, {row / rows, 0});
      for (size_t axis = 0; axis < last; ++axis) {
        const int64_t output = row / row_strides[axis] % outer_shape[axis];
        const TapRange range(window, axis, output);
        Extend(window, axis, output, range, outer, taps);
        outer.swap(taps);
      }
      for (const Stretch& stretch : stretches) {
        Extend(window, last, stretch.first, stretch.taps, outer, taps);
        body({row * width + stretch.first, stretch.count, window.strides[last], taps});
      }
    }
  });
}

}  // namespace tenon::cpu
