// Shape rules of operators that join, split, repeat or reorder whole blocks.

#include <algorithm>

#include "core/ops/rule.h"

namespace tenon::core {

void ConcatShape(RuleContext& context) {
  Dims output = context.shape(0);
  const size_t along = ResolveAxis(context.attributes().Int("axis"), output.size());
  for (size_t i = 1; i < context.input_count(); ++i) {
    const Shape next = context.shape(i);
    bool fits = next.size() == output.size();
    for (size_t axis = 0; fits && axis < output.size(); ++axis) {
      if (axis == along) {
        output[axis] = Sum(output[axis], next[axis]);
        continue;
      }
      fits = MayEqual(output[axis], next[axis]);
      if (IsKnown(next[axis])) output[axis] = next[axis];
    }
    Require(fits, "cannot join ", context.shape(0), " and ", next, " along axis ", along);
  }
  context.SetShape(0, output);
}

void SplitShape(RuleContext& context) {
  Dims part = context.shape(0);
  const size_t axis = ResolveAxis(context.attributes().Int("axis", 0), part.size());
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

void TransposeShape(RuleContext& context) {
  const Shape input = context.shape(0);
  context.SetShape(
      0, Permute(input, ResolvePermutation(context.attributes().Ints("perm"), input.size())));
}

void ExpandShape(RuleContext& context) {
  if (const std::optional<Dims> target = context.ShapeOperand(1)) {
    context.SetShape(0, Broadcast(context.shape(0), *target));
  }
}

void TileShape(RuleContext& context) {
  Dims output = context.shape(0);
  const Dims repeats = context.ShapeOperand(1).value_or(Dims::Filled(output.size(), kUnknown));
  Require(repeats.size() == output.size(), "the repeats ", repeats, " do not fit ", output);
  for (size_t axis = 0; axis < output.size(); ++axis) {
    output[axis] = Product(Dims{output[axis], repeats[axis]});
  }
  context.SetShape(0, output);
}

void PadShape(RuleContext& context) {
  Dims output = context.shape(0);
  RequireOneValue(context, 2);
  if (!context.Known(1) || !context.Known(3)) return context.SetRank(0, output.size());
  const Padding padding(context);
  for (size_t axis = 0; axis < output.size(); ++axis) {
    output[axis] = Sum(output[axis], padding.before[axis] + padding.after[axis]);
  }
  context.SetShape(0, output);
}

void DepthToSpaceShape(RuleContext& context) {
  RequireRank(context, 0, 4);
  const Shape x = context.shape(0);
  const int64_t block = context.attributes().Int("blocksize");
  context.SetShape(0, Dims{x[0], Quotient(Quotient(x[1], block), block), Product(Dims{x[2], block}),
                           Product(Dims{x[3], block})});
}

void SpaceToDepthShape(RuleContext& context) {
  RequireRank(context, 0, 4);
  const Shape x = context.shape(0);
  const int64_t block = context.attributes().Int("blocksize");
  context.SetShape(0, Dims{x[0], Product(Dims{x[1], block, block}), Quotient(x[2], block),
                           Quotient(x[3], block)});
}

void ReverseSequenceShape(RuleContext& context) {
  const int64_t batch = context.attributes().Int("batch_axis", 1);
  Require((batch == 0 || batch == 1) && context.attributes().Int("time_axis", 0) == 1 - batch &&
              context.input(0).rank() >= 2,
          "batch_axis and time_axis must be the first two axes");
  RequireShape(context, 1, context.shape(0).subspan(batch, 1));
  context.SetShape(0, context.shape(0));
}

}  // namespace tenon::core
