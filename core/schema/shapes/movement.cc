// Shape rules of operators that join, split, repeat or reorder whole blocks.

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "core/schema/shape_rule.h"

namespace tenon::core {

namespace {

// What Concat knows of its output's other axes from these parts, which must agree on them.
Dims CommonShape(std::span<const Shape> parts, size_t along) {
  Dims common = parts[0];
  for (const Shape part : parts) {
    bool fits = part.size() == common.size();
    for (size_t axis = 0; fits && axis < common.size(); ++axis) {
      fits = axis == along || MayEqual(common[axis], part[axis]);
      if (IsKnown(part[axis])) common[axis] = part[axis];
    }
    Require(fits, "cannot join ", parts[0], " and ", part, " along axis ", along);
  }
  return common;
}

// The same, if any one of these parts may be the only one that counts.
Dims EitherShape(std::span<const Shape> parts) {
  Dims either = parts[0];
  for (const Shape part : parts) {
    for (size_t axis = 0; axis < either.size(); ++axis) {
      if (part[axis] != either[axis]) either[axis] = kUnknown;
    }
  }
  return either;
}

}  // namespace

// A part of no length along the axis is skipped, whatever its other sizes, and so is PyTorch's
// empty vector. While loading, a part of unknown length therefore proves nothing about the others.
void ConcatShape(ShapeContext& context) {
  size_t rank = 0;
  for (size_t i = 0; i < context.input_count(); ++i) rank = std::max(rank, context.input(i).rank());
  const size_t along = ResolveAxis(context.attributes().Int("axis"), rank);
  absl::InlinedVector<Shape, 4> filled;
  absl::InlinedVector<Shape, 4> doubtful;
  Shape empty;
  int64_t length = 0;
  for (size_t i = 0; i < context.input_count(); ++i) {
    const Shape part = context.shape(i);
    if (part.size() < rank) {
      Require(MayEqual(part, Dims{0}), "cannot join ", part, " to parts of rank ", rank);
      continue;
    }
    length = Sum(length, part[along]);
    if (part[along] != 0) {
      (IsKnown(part[along]) ? filled : doubtful).push_back(part);
    } else if (empty.empty()) {
      empty = part;
    }
  }
  // If all parts are empty, the first gives the shape.
  if (filled.empty() && !empty.empty()) doubtful.push_back(empty);
  Dims output = filled.empty() ? EitherShape(doubtful) : CommonShape(filled, along);
  output[along] = length;
  context.SetShape(0, output);
}

void SplitShape(ShapeContext& context) {
  Dims part = context.shape(0);
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), part.size());
  const int64_t whole = part[axis];
  const auto count = static_cast<int64_t>(context.output_count());
  Shape sizes = context.attributes().Ints("split");
  if (context.input(1) && context.Known(1)) sizes = context.input(1).As<const int64_t>();
  Require(sizes.empty() || std::ssize(sizes) == count, "the sizes ", sizes, " do not match ", count,
          " outputs");
  int64_t total = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (!sizes.empty()) {
      part[axis] = sizes[i];
    } else if (context.Known(1) && IsKnown(whole)) {
      part[axis] = std::min(CeilDiv(whole, count), whole - total);
    } else {
      part[axis] = kUnknown;
    }
    context.SetShape(i, part);
    total = Sum(total, part[axis]);
  }
  Require(MayEqual(total, whole), "the sizes ", sizes, " do not add up to axis ", axis, " of ",
          context.shape(0));
}

void TransposeShape(ShapeContext& context) {
  const Shape input = context.shape(0);
  context.SetShape(
      0, Permute(input, ResolvePermutation(context.attributes().Ints("perm"), input.size())));
}

void ExpandShape(ShapeContext& context) {
  if (const std::optional<Dims> target = context.ShapeOperand(1)) {
    context.SetShape(0, Broadcast(context.shape(0), *target));
  }
}

void TileShape(ShapeContext& context) {
  Dims output = context.shape(0);
  const Dims repeats = context.ShapeOperand(1).value_or(Dims::Filled(output.size(), kUnknown));
  Require(repeats.size() == output.size(), "the repeats ", repeats, " do not fit ", output);
  for (size_t axis = 0; axis < output.size(); ++axis) {
    output[axis] = Product(Dims{output[axis], repeats[axis]});
  }
  context.SetShape(0, output);
}

void PadShape(ShapeContext& context) {
  Dims output = context.shape(0);
  RequireOneValue(context, 2);
  if (!context.Known(1) || !context.Known(3)) return context.SetRank(0, output.size());
  const Padding padding(context);
  for (size_t axis = 0; axis < output.size(); ++axis) {
    output[axis] = Sum(output[axis], padding.before[axis] + padding.after[axis]);
  }
  context.SetShape(0, output);
}

void DepthToSpaceShape(ShapeContext& context) {
  RequireRank(context, 0, 4);
  const Shape x = context.shape(0);
  const int64_t block = context.attributes().Int("blocksize");
  context.SetShape(0, Dims{x[0], Quotient(Quotient(x[1], block), block), Product(Dims{x[2], block}),
                           Product(Dims{x[3], block})});
}

void SpaceToDepthShape(ShapeContext& context) {
  RequireRank(context, 0, 4);
  const Shape x = context.shape(0);
  const int64_t block = context.attributes().Int("blocksize");
  context.SetShape(0, Dims{x[0], Product(Dims{x[1], block, block}), Quotient(x[2], block),
                           Quotient(x[3], block)});
}

void ReverseSequenceShape(ShapeContext& context) {
  const int64_t batch = context.attributes().Int("batch_axis");
  Require((batch == 0 || batch == 1) && context.attributes().Int("time_axis") == 1 - batch &&
              context.input(0).rank() >= 2,
          "batch_axis and time_axis must be the first two axes");
  RequireShape(context, 1, context.shape(0).subspan(batch, 1));
  context.SetShape(0, context.shape(0));
}

}  // namespace tenon::core
