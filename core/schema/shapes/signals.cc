// Shape rules of the Fourier transforms. The last axis holds a real, or a real and an imaginary
// part.

#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

int64_t OneSide(int64_t length) { return IsKnown(length) ? length / 2 + 1 : kUnknown; }

void RequireSignal(const ShapeContext& context) {
  const Shape x = context.shape(0);
  Require(x.size() >= 2 && (MayEqual(x.back(), 1) || x.back() == 2), "a signal of shape ", x,
          " is neither real nor complex");
}

int64_t Positive(std::string_view what, int64_t value) {
  Require(!IsKnown(value) || (value > 0 && value <= INT32_MAX), what, " ", value,
          " is out of range");
  return value;
}

}  // namespace

void DftShape(ShapeContext& context) {
  RequireSignal(context);
  const Attributes attributes = context.attributes();
  Dims output = context.shape(0);
  if (!context.Known(2)) return context.SetRank(0, output.size());
  const size_t axis = ResolveAxis(
      context.input(2) ? IntOperand(context, 2) : attributes.Int("axis"), output.size());
  Require(axis + 1 < output.size(), "the last axis cannot be transformed");
  const bool is_one_sided = attributes.Flag("onesided");
  const bool gives_real = is_one_sided && attributes.Flag("inverse");
  const int64_t implied = gives_real && IsKnown(output[axis]) ? 2 * (output[axis] - 1)
                          : gives_real                        ? kUnknown
                                                              : output[axis];
  const int64_t length =
      Positive("the length", context.input(1) ? IntOperand(context, 1) : implied);
  output[axis] = is_one_sided && !gives_real ? OneSide(length) : length;
  output.back() = gives_real ? 1 : 2;
  context.SetShape(0, output);
}

void StftShape(ShapeContext& context) {
  RequireRank(context, 2, 1);
  const Shape x = context.shape(0);
  if (x.size() != 2) {
    RequireRank(context, 0, 3);
    RequireSignal(context);
  }
  const int64_t step = Positive("the step", IntOperand(context, 1));
  const int64_t length = Positive("the frame length", context.input(3)   ? IntOperand(context, 3)
                                                      : context.input(2) ? context.shape(2)[0]
                                                                         : x[1]);
  RequireShape(context, 2, Dims{length});
  int64_t frames = kUnknown;
  if (IsKnown(x[1]) && IsKnown(length) && IsKnown(step)) {
    Require(length <= x[1], "a frame of ", length, " is longer than the signal of ", x[1]);
    frames = (x[1] - length) / step + 1;
  }
  context.SetShape(
      0, Dims{x[0], frames, context.attributes().Flag("onesided") ? OneSide(length) : length, 2});
}

void MelWeightMatrixShape(ShapeContext& context) {
  for (const size_t index : {2, 3, 4}) RequireOneValue(context, index);
  context.SetShape(
      0, Dims{OneSide(Positive("the length", IntOperand(context, 1))), IntOperand(context, 0)});
}

}  // namespace tenon::core
