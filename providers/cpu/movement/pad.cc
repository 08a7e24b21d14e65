// Pad, in all its modes. Negative pads crop the input first, and what remains is then padded.

#include <algorithm>
#include <cstring>
#include <vector>

#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kFill = -1;

// Returns, for each output position along an axis, the input position that it copies, or kFill.
std::vector<int64_t> Sources(std::string_view mode, int64_t size, int64_t before, int64_t after) {
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t kept = size - first - std::max<int64_t>(-after, 0);
  Require(mode == "constant" || kept > 0, "there is nothing to pad from in mode ", mode);
  const auto wrap = [](int64_t i, int64_t period) { return (i % period + period) % period; };
  const auto source = [&](int64_t i) {
    if (i >= 0 && i < kept) return first + i;
    if (mode == "constant") return kFill;
    if (mode == "wrap") return first + wrap(i, kept);
    if (mode == "edge" || kept == 1) return first + std::clamp<int64_t>(i, 0, kept - 1);
    const int64_t phase = wrap(i, 2 * (kept - 1));
    return first + std::min(phase, 2 * (kept - 1) - phase);
  };
  std::vector<int64_t> sources(size + before + after);
  for (int64_t i = 0; i < std::ssize(sources); ++i) {
    sources[i] = source(i - std::max<int64_t>(before, 0));
  }
  return sources;
}

template <class Element>
Element FillValue(const KernelContext& context) {
  Element fill = {};
  const float old_style = context.attributes().Float("value");
  if (context.input(2)) {
    std::memcpy(&fill, context.input(2).data(), sizeof(fill));
  } else if (old_style != 0) {
    StoreNumber(context.input(0).type(), &fill, 0, old_style);
  }
  return fill;
}

template <class Element>
void Pad(const KernelContext& context) {
  const Shape shape = context.input(0).shape();
  const Padding padding(context);
  const std::string_view mode = context.attributes().String("mode");
  // An extra leading axis gives even a scalar one row.
  std::vector<std::vector<int64_t>> sources = {{0}};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    sources.push_back(Sources(mode, shape[axis], padding.before[axis], padding.after[axis]));
  }
  const auto fill = FillValue<Element>(context);
  const Dims strides = Strides(shape);
  const std::vector<int64_t>& columns = sources.back();
  const int64_t width = std::ssize(columns);
  ParallelItems(context, context.output(0).count() / width, width, [&](int64_t row) {
    Element* target = static_cast<Element*>(context.output(0).data()) + row * width;
    const auto* source = static_cast<const Element*>(context.input(0).data());
    for (size_t axis = shape.size(); axis-- > 1; row /= std::ssize(sources[axis])) {
      const int64_t position = sources[axis][row % std::ssize(sources[axis])];
      if (position == kFill) return std::fill(target, target + width, fill);
      source += position * strides[axis - 1];
    }
    for (const int64_t column : columns) *target++ = column == kFill ? fill : source[column];
  });
}

}  // namespace

Kernel MakePad(PrepareContext& context) {
  const std::string_view mode = context.attributes().String("mode");
  Require(mode == "constant" || mode == "reflect" || mode == "edge" || mode == "wrap",
          "unknown mode \"", mode, "\"");
  Kernel kernel;
  DispatchSize(SizeOf(context.input(0).type()), [&]<class Element> { kernel.run = Pad<Element>; });
  return kernel;
}

}  // namespace tenon::cpu
