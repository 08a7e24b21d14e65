#include "providers/cpu/conv/window_rows.h"

#include <algorithm>
#include <cstring>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"

namespace tenon::cpu {
namespace {

Dims RunsOf(const Filter& filter, Shape dilations) {
  Dims runs = filter.kernel;
  if (filter.groups == 1 && (dilations.empty() || dilations.back() == 1)) runs.back() = 1;
  return runs;
}

// The shape [batch, space..., channels], with the padding.
Dims PaddedShape(const Window& window, int64_t batch, int64_t channels) {
  Dims padded = {batch};
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    padded.push_back(window.before[axis] + window.input[axis] + window.after[axis]);
  }
  padded.push_back(channels);
  return padded;
}

// Returns padded images in scratch memory, whose pixels come from `write`.
const void* Pad(const Context& context, const Window& window, const Dims& padded,
                PaddedImages::Writer write, size_t element_size, uint32_t fill) {
  CheckedCount(padded);
  const size_t last = window.input.size() - 1;
  const Shape rows = Shape(padded).first(last + 1);
  const int64_t pixel = padded.back() * static_cast<int64_t>(element_size);
  const int64_t row_size = padded[last + 1] * pixel;
  const int64_t width = window.input[last] * pixel;
  auto* data = context.Scratch<std::byte>(ElementCount(rows) * row_size + PaddedImages::kSlack);
  const auto fill_between = [&](std::byte* begin, std::byte* end) {
    if (element_size == 2) {
      return std::fill(reinterpret_cast<uint16_t*>(begin), reinterpret_cast<uint16_t*>(end), fill);
    }
    std::fill(begin, end, static_cast<std::byte>(fill));
  };
  ParallelItems(context, ElementCount(rows), row_size / 4, [&](int64_t row) {
    std::byte* target = data + row * row_size;
    int64_t source_row = 0;
    int64_t source_stride = 1;
    for (size_t axis = last; axis-- > 0; row /= rows[axis + 1]) {
      const int64_t position = row % rows[axis + 1] - window.before[axis];
      if (position < 0 || position >= window.input[axis]) {
        return fill_between(target, target + row_size);
      }
      source_row += position * source_stride;
      source_stride *= window.input[axis];
    }
    std::byte* inside = target + window.before[last] * pixel;
    fill_between(target, inside);
    write((source_row + row * source_stride) * window.input[last], window.input[last], inside);
    fill_between(inside + width, target + row_size);
  });
  return data;
}

}  // namespace

void GridOffsets(Shape counts, Shape steps, int64_t* offsets) {
  offsets[0] = 0;
  int64_t size = 1;
  for (size_t axis = counts.size(); axis-- > 0; size *= counts[axis]) {
    for (int64_t i = size; i < size * counts[axis]; ++i) {
      offsets[i] = offsets[i - size] + steps[axis];
    }
  }
}

PaddedImages::PaddedImages(const Context& context, const Window& window, int64_t batch,
                           int64_t channels, const void* images, size_t element_size, uint32_t fill)
    : data(images) {
  const Dims padded = PaddedShape(window, batch, channels);
  if (!SameShape(Shape(padded).subspan(1, window.input.size()), window.input)) {
    const auto copy = [&, pixel = channels * element_size](int64_t first, int64_t count,
                                                           void* target) {
      std::copy_n(static_cast<const std::byte*>(images) + first * pixel, count * pixel,
                  static_cast<std::byte*>(target));
    };
    data = Pad(context, window, padded, copy, element_size, fill);
  }
  strides = Strides(padded);
}

PaddedImages::PaddedImages(const Context& context, const Window& window, int64_t batch,
                           int64_t words, Writer write)
    : data(Pad(context, window, PaddedShape(window, batch, words), write, sizeof(float), 0)),
      strides(Strides(PaddedShape(window, batch, words))) {}

WindowRows::WindowRows(const Context& context, const Filter& filter, const Window& window,
                       int64_t batch, const PaddedImages& images)
    : data(images.data), count(batch * ElementCount(window.output)) {
  const Dims& strides = images.strides;
  if (filter.taps() <= 1 && std::ranges::max(window.strides) == 1) return;
  Dims windows = {batch};
  Dims window_steps = {strides[0]};
  Dims run_steps;
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    windows.push_back(window.output[axis]);
    window_steps.push_back(window.strides[axis] * strides[axis + 1]);
    run_steps.push_back(window.dilations[axis] * strides[axis + 1]);
  }
  const Dims run_counts = RunsOf(filter, window.dilations);
  auto* offsets = context.Scratch<int64_t>(count + ElementCount(run_counts));
  GridOffsets(windows, window_steps, offsets);
  GridOffsets(run_counts, run_steps, offsets + count);
  starts = offsets;
  runs = {offsets + count, static_cast<size_t>(ElementCount(run_counts))};
}

int64_t RunCount(const Filter& filter, Shape dilations) {
  return ElementCount(RunsOf(filter, dilations));
}

}  // namespace tenon::cpu
