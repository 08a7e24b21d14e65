// Generators for the elementwise operators.

#include <algorithm>

#include "tenon/geometry.hpp"
#include "tenon/node.hpp"
#include "tools/conformance/generators.h"

namespace tenon::conformance {
namespace {

Operand AnyData(Draft& draft, Values values = {}) {
  return draft.Data(0, 5, Empty::kAnyAxis, values);
}

// Returns a random shape that broadcasts with `shape`. The result of the broadcast may be larger
// than `shape`.
Dims ShapeBroadcastingWith(Draft& draft, Shape shape) {
  const bool adds_axis = draft.OneIn(8);
  Dims partner = adds_axis ? Dims{draft.Pick(1, 3)} : ShapeBroadcastingTo(draft, shape);
  if (adds_axis) partner.append(shape);
  const size_t common = std::min(partner.size(), shape.size());
  for (size_t i = 1; i <= common; ++i) {
    const int64_t size = draft.Pick(1, 3);
    if (shape[shape.size() - i] == 1) partner[partner.size() - i] = size;
  }
  return partner;
}

void AddBinary(Draft& draft, std::string_view op, Values values) {
  const Operand a = AnyData(draft, values);
  Node& node =
      draft.Add(op, {a.name, draft.OtherOperand(ShapeBroadcastingWith(draft, a.shape), values)});
  if (draft.OneIn(2)) std::ranges::reverse(node.inputs);
}

}  // namespace

void GenerateUnary(Draft& draft, std::string_view op) { draft.Add(op, {AnyData(draft).name}); }

void GenerateBelowOne(Draft& draft, std::string_view op) {
  draft.Add(op, {AnyData(draft, {-0.95, 0.95}).name});
}

void GeneratePositive(Draft& draft, std::string_view op) {
  draft.Add(op, {AnyData(draft, {op == "Acosh" ? 1 : 0.0625, 8}).name});
}

void GenerateWithAlpha(Draft& draft, std::string_view op) {
  Node& node = draft.Add(op, {AnyData(draft).name});
  draft.MaybeSet(node, "alpha", draft.OneOf({0.125F, 0.75F, 2.0F}));
  if (op == "HardSigmoid") draft.MaybeSet(node, "beta", 0.25F);
  if (op == "Selu") draft.MaybeSet(node, "gamma", 1.5F);
}

void GenerateGelu(Draft& draft, std::string_view op) {
  draft.MaybeSet(draft.Add(op, {AnyData(draft).name}), "approximate",
                 draft.OneOf({"none", "tanh"}));
}

// Generates IsInf or IsNaN after a Div, since dividing by zero gives NaN and both infinities.
void GenerateClassify(Draft& draft, std::string_view op) {
  const Operand x = AnyData(draft, {-1, 1, true, true});
  const std::string quotient =
      draft.Add("Div", {x.name, draft.OtherOperand(x.shape, {0, 1, true, true})}).outputs[0];
  Node& node = draft.Add(op, {quotient});
  if (op != "IsInf") return;
  draft.MaybeSet(node, "detect_negative", draft.Pick(0, 1));
  draft.MaybeSet(node, "detect_positive", draft.Pick(0, 1));
}

void GenerateCast(Draft& draft, std::string_view op) {
  const ElementType to =
      draft.OneOf({kFloat32, kFloat64, kFloat16, kInt64, kInt32, kInt8, kUint8, kBool});
  Node& node = draft.Add(op, {AnyData(draft, {to == kUint8 ? 0.0 : -8.0, 8}).name});
  if (op == "Cast") {
    node.attributes["to"] = int64_t{to};
  } else {
    node.inputs.push_back(draft.OtherOperand({1}, {}, to));
  }
}

// A result's bits must match exactly, which only an integer type demands. Its source may be any.
void GenerateBitCast(Draft& draft, std::string_view op) {
  const bool is_signed = draft.OneIn(2);
  const size_t bits = Bits(draft.type());
  const ElementType to = bits == 8    ? (is_signed ? kInt8 : kUint8)
                         : bits == 16 ? (is_signed ? kInt16 : kUint16)
                         : bits == 32 ? (is_signed ? kInt32 : kUint32)
                                      : (is_signed ? kInt64 : kUint64);
  draft.Add(op, {AnyData(draft, {-99, 99}).name}).attributes["to"] = int64_t{to};
}

void GenerateMurmur(Draft& draft, std::string_view /*op*/) {
  Node& node = draft.AddIn(kMicrosoftDomain, 1, "MurmurHash3", {AnyData(draft, {-999, 999}).name});
  draft.MaybeSet(node, "seed", draft.Pick(0, 999));
  draft.MaybeSet(node, "positive", draft.Pick(0, 1));
}

void GenerateClip(Draft& draft, std::string_view op) {
  Node& node = draft.Add(op, {AnyData(draft).name});
  if (draft.opset() < 11) {
    draft.MaybeSet(node, "min", -1.5F);
    return draft.MaybeSet(node, "max", 2.0F);
  }
  node.inputs.push_back(draft.OneIn(3) ? "" : draft.OtherOperand({}, {-3, 1}, draft.type()));
  if (!draft.OneIn(3)) node.inputs.push_back(draft.OtherOperand({}, {0, 3}, draft.type()));
}

// Generates Dropout in inference mode only. Before opset 12, its mask output is undefined in that
// mode.
void GenerateDropout(Draft& draft, std::string_view op) {
  draft.Add(op, {AnyData(draft).name}, draft.opset() >= 12 ? 2 : 1);
}

void GenerateBinary(Draft& draft, std::string_view op) { AddBinary(draft, op, {}); }

void GenerateComparison(Draft& draft, std::string_view op) {
  AddBinary(draft, op, {-2, 2, true, true});
}

void GenerateDivision(Draft& draft, std::string_view op) {
  const Operand a = AnyData(draft, {-8, 8});
  const bool is_float = kFloats.contains(draft.type());
  const Values divisors = {is_float && op == "Div" ? 0.25 : -5, 5, false, op == "Mod"};
  Node& node =
      draft.Add(op, {a.name, draft.OtherOperand(ShapeBroadcastingWith(draft, a.shape), divisors)});
  if (op == "Mod" && ((is_float && draft.opset() < 28) || draft.OneIn(2))) {
    node.attributes["fmod"] = int64_t{1};
  }
}

void GenerateVariadic(Draft& draft, std::string_view op) {
  const Operand first = AnyData(draft);
  std::vector<std::string> inputs = {first.name};
  for (int64_t count = draft.OneOf({0, 1, 1, 1, 2, 3}); count > 0; --count) {
    inputs.push_back(draft.OtherOperand(draft.opset() >= 8 ? ShapeBroadcastingTo(draft, first.shape)
                                                           : first.shape));
  }
  draft.Add(op, inputs);
}

void GeneratePRelu(Draft& draft, std::string_view op) {
  const Operand x = AnyData(draft);
  draft.Add(op, {x.name, draft.OtherOperand(ShapeBroadcastingTo(draft, x.shape))});
}

// The result must be real. So the exponent is an integer with any base, or any number with a
// positive float base.
void GeneratePow(Draft& draft, std::string_view op) {
  const bool is_whole = !kFloats.contains(draft.type()) || draft.OneIn(2);
  const Operand base = AnyData(draft, {is_whole ? -4 : 0.25, 4});
  const ElementType type =
      draft.opset() >= 12 && is_whole && draft.OneIn(3) ? kInt64 : draft.type();
  draft.Add(op, {base.name, draft.OtherOperand(ShapeBroadcastingWith(draft, base.shape),
                                               {is_whole ? 0.0 : -2.0, 3, true, is_whole}, type)});
}

void GenerateWhere(Draft& draft, std::string_view op) {
  const Operand x = AnyData(draft);
  draft.Add(op, {draft.OtherOperand(ShapeBroadcastingWith(draft, x.shape), {}, kBool), x.name,
                 draft.OtherOperand(ShapeBroadcastingTo(draft, x.shape))});
}

void GenerateQuantization(Draft& draft, std::string_view op) {
  const bool quantizes = op == "QuantizeLinear";
  const Operand x = draft.Data(1, 4, Empty::kNever, quantizes ? Values{-9, 9} : Values{-120, 120});
  const int64_t axis = draft.Pick(0, x.rank() - 1);
  const int64_t block = draft.opset() >= 21 && draft.OneIn(3) ? draft.OneOf({2, 4, 16}) : 0;
  Dims shape = draft.opset() >= 13 && draft.OneIn(2) ? Dims{x.shape[axis]} : Dims();
  if (block > 0) {
    shape = x.shape;
    shape[axis] = CeilDiv(shape[axis], block);
  }
  Node& node = draft.Add(
      op, {x.name, draft.Constant(shape, {0.0625, 0.5}, quantizes ? draft.type() : kFloat32)});
  if (!shape.empty()) node.attributes["axis"] = draft.SpellAxis(axis, x.rank());
  if (block > 0) node.attributes["block_size"] = block;
  const ElementType stored = quantizes ? draft.OneOf({kUint8, kInt8}) : draft.type();
  if (stored != kInt32 && !draft.OneIn(4)) {
    node.inputs.push_back(draft.Constant(shape, {-9, 99}, stored));
  }
}

void GenerateBitShift(Draft& draft, std::string_view op) {
  const bool is_signed = TypeSet{kInt8, kInt16, kInt32, kInt64}.contains(draft.type());
  const Operand x = AnyData(draft, is_signed ? Values{-128, 127} : Values{0, 255});
  // Opset 28 defines shifts by the whole width and more.
  const Values shifts = {0, draft.opset() >= 28 ? 70.0 : 7.0};
  draft.Add(op, {x.name, draft.OtherOperand(ShapeBroadcastingWith(draft, x.shape), shifts)})
      .attributes["direction"] = std::string(draft.OneOf({"LEFT", "RIGHT"}));
}

void GenerateDynamicQuantization(Draft& draft, std::string_view op) {
  draft.Add(op, {draft.Data(1, 4, Empty::kNever, {draft.OneOf({-4.0, 1.0}), 5, false}).name}, 3);
}

}  // namespace tenon::conformance
