// Pad, in all its modes. Negative pads crop the input first. What remains is copied into the
// output, and then grows to the output's size along one axis after another.

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

enum class PadMode : uint8_t { kConstant, kReflect, kEdge, kWrap };

PadMode PadModeOf(const Context& context) {
  return static_cast<PadMode>(
      context.attributes().Choose("mode", {"constant", "reflect", "edge", "wrap"}));
}

// The box of the output that has been written.
class PaddedBox {
 public:
  PaddedBox(const Context& context, PadMode mode, const Strided& corner, Shape shape,
            const Strided& fill)
      : context_(context), mode_(mode), corner_(corner), shape_(shape), fill_(fill) {}

  // Adds `count` positions to an axis: after the box if `direction` is 1, and before it if it is
  // -1. The axis had `kept` positions before it was padded.
  void Grow(size_t axis, int64_t direction, int64_t count, int64_t kept) {
    if (count <= 0) return;
    if (mode_ == PadMode::kConstant) return Add(axis, direction, count, nullptr);
    if (mode_ == PadMode::kEdge || kept == 1) {
      const Origin edge = {0, 0};
      return Add(axis, direction, count, &edge);
    }
    // Once the box holds a whole period, each copy can double it.
    const int64_t period = mode_ == PadMode::kWrap ? kept : 2 * (kept - 1);
    for (int64_t length = 0; count > 0; count -= length) {
      const int64_t periods = shape_[axis] / period * period;
      length = std::min(count, periods > 0 ? periods : kept - 1);
      const Origin origin = periods > 0 ? Origin{periods - 1, 1} : Origin{1, -1};
      Add(axis, direction, length, &origin);
    }
  }

 private:
  // The source of the nearest new position lies `depth` positions inside the box's edge. It moves
  // outward by `step` for each further position.
  struct Origin {
    int64_t depth;
    int64_t step;
  };

  // Without an origin, the new positions get the constant.
  void Add(size_t axis, int64_t direction, int64_t count, const Origin* origin) {
    const int64_t stride = corner_.strides[axis];
    const int64_t edge = direction > 0 ? shape_[axis] - 1 : 0;
    // The copy runs forward, so before the box it starts at the farthest position.
    const int64_t skipped = direction > 0 ? 0 : count - 1;
    const Strided target = corner_.Advanced((edge + direction * (1 + skipped)) * stride);
    Strided source = fill_;
    if (origin != nullptr) {
      source =
          corner_.Advanced((edge + direction * (skipped * origin->step - origin->depth)) * stride);
      source.strides[axis] *= origin->step;
    }
    const int64_t size = std::exchange(shape_[axis], count);
    CopyStrided(context_, shape_, target, source);
    shape_[axis] += size;
    if (direction < 0) corner_ = target;
  }

  const Context& context_;
  PadMode mode_;
  Strided corner_;
  Dims shape_;
  Strided fill_;
};

void Pad(const KernelContext& context) {
  const TensorView input = context.input(0);
  const TensorView output = context.output(0);
  const Padding padding(context);
  const PadMode mode = PadModeOf(context);

  alignas(16) std::array<std::byte, 16> value = {};
  const Strided fill = {value.data(), SizeOf(input.type()), Dims::Filled(input.rank(), 0)};
  if (context.input(2)) {
    std::memcpy(value.data(), context.input(2).data(), fill.element_size);
  } else if (const float old_style = context.attributes().Float("value"); old_style != 0) {
    StoreNumber(input.type(), value.data(), 0, old_style);
  }

  Dims kept = input.shape();
  Strided source = Strided::Dense(input);
  Strided target = Strided::Dense(output);
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    kept[axis] += std::min<int64_t>(padding.before[axis], 0);
    kept[axis] += std::min<int64_t>(padding.after[axis], 0);
  }
  if (std::ranges::any_of(kept, [](int64_t size) { return size <= 0; })) {
    Require(mode == PadMode::kConstant, "there is nothing to pad from in mode ",
            context.attributes().String("mode"));
    return CopyStrided(context, output.shape(), target, fill);
  }
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    source = source.Advanced(std::max<int64_t>(-padding.before[axis], 0) * source.strides[axis]);
    target = target.Advanced(std::max<int64_t>(padding.before[axis], 0) * target.strides[axis]);
  }
  CopyStrided(context, kept, target, source);

  PaddedBox box(context, mode, target, kept, fill);
  for (size_t axis = kept.size(); axis-- > 0;) {
    box.Grow(axis, 1, padding.after[axis], kept[axis]);
    box.Grow(axis, -1, padding.before[axis], kept[axis]);
  }
}

}  // namespace

Kernel MakePad(PrepareContext& context) {
  PadModeOf(context);  // This refuses an unknown mode while the model loads.
  return {Pad};
}

}  // namespace tenon::cpu
