// Resize by nearest neighbour, which only copies elements, and does all axes in one pass.

#include "providers/cpu/sampling/resize_axes.h"

#include <cstring>
#include <optional>

#include "providers/cpu/common/cursor.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/dispatch.h"
#include "providers/cpu/movement/places.h"

namespace tenon::cpu {
namespace {

// An axis that takes every `step`-th input from `first` on, and writes each `repeats` times.
struct RegularAxis {
  int64_t first;
  int64_t step;
  int64_t repeats;
};

std::optional<RegularAxis> AsRegular(const Taps& taps) {
  const auto source = [&](int64_t index) { return taps.of(index)[0].source; };
  RegularAxis axis = {source(0), 0, 1};
  while (axis.repeats < taps.count() && source(axis.repeats) == axis.first) ++axis.repeats;
  if (taps.count() % axis.repeats != 0) return std::nullopt;
  if (axis.repeats < taps.count()) axis.step = source(axis.repeats) - axis.first;
  for (int64_t i = 0, expected = axis.first; i < taps.count(); expected += axis.step) {
    for (const int64_t end = i + axis.repeats; i < end; ++i) {
      if (source(i) != expected) return std::nullopt;
    }
  }
  return axis;
}

// With whole factors, Resize is a strided copy in which each axis has become two.
bool CopyIfRegular(const KernelContext& context, std::span<const Taps> axes) {
  const Strided input = Strided::Dense(context.input(0));
  const Shape output = context.output(0).shape();
  if (output.size() + axes.size() > TENON_MAX_RANK) return false;
  Dims shape;
  Strided source = {input.data, input.element_size, {}};
  for (size_t axis = 0; axis < output.size(); ++axis) {
    shape.push_back(output[axis]);
    source.strides.push_back(input.strides[axis]);
    if (axes.empty() || axes[0].axis() != axis) continue;
    const std::optional<RegularAxis> regular = AsRegular(axes[0]);
    if (!regular) return false;
    axes = axes.subspan(1);
    source = source.Advanced(regular->first * input.strides[axis]);
    shape.back() /= regular->repeats;
    source.strides.back() *= regular->step;
    shape.push_back(regular->repeats);
    source.strides.push_back(0);
  }
  CopyStrided(context, shape, {context.output(0).data(), input.element_size, Strides(shape)},
              source);
  return true;
}

}  // namespace

// A row is the last axis that changes, with all the axes after it.
void ResizeNearest(const KernelContext& context, std::span<const Taps> axes) {
  const Shape output = context.output(0).shape();
  Dims strides = Strides(context.input(0).shape());
  for (int64_t& stride : strides) stride *= static_cast<int64_t>(SizeOf(context.input(0).type()));
  const Taps& columns = axes.back();
  const int64_t bytes = strides[columns.axis()];
  // The strided copy gains only where a shuffle moves several pixels at once.
  constexpr int64_t kWidePixel = 16;
  if (bytes < kWidePixel && CopyIfRegular(context, axes)) return;
  axes = axes.first(axes.size() - 1);
  const std::span offsets(context.Scratch<int64_t>(columns.count()), columns.count());
  for (int64_t i = 0; i < columns.count(); ++i) offsets[i] = columns.of(i)[0].source * bytes;

  // The cursor follows the axes that do not change. A first axis of size 1 gives it at least one.
  Dims followed = strides;
  for (const Taps& taps : axes) followed[taps.axis()] = 0;
  CopyAxes rows;
  rows.Append({1, 0, 0});
  for (size_t axis = 0; axis < columns.axis(); ++axis) {
    rows.Append({output[axis], 0, followed[axis]});
  }

  const int64_t row_bytes = columns.count() * bytes;
  const auto* source = static_cast<const std::byte*>(context.input(0).data());
  ParallelRanges(context, rows.positions(), row_bytes / 2, [&](int64_t begin, int64_t end) {
    auto* target = static_cast<std::byte*>(context.output(0).data()) + begin * row_bytes;
    int64_t previous = -1;
    for (Cursor at(rows, begin); begin < end; ++begin, at.Advance(1), target += row_bytes) {
      int64_t offset = at.source();
      for (const Taps& taps : axes) {
        offset += taps.of(at.position(taps.axis() + 1))[0].source * strides[taps.axis()];
      }
      if (offset == previous) {
        std::memcpy(target, target - row_bytes, row_bytes);
      } else {
        GatherBytes(source + offset, offsets, bytes, target);
      }
      previous = offset;
    }
  });
}

}  // namespace tenon::cpu
