// Generators for fused operators. Each writes the standard nodes that the optimizer fuses into the
// operator before offering it to a provider.

#include "tools/conformance/generators.h"

namespace tenon::conformance {
namespace {

std::string Result(Draft& draft, std::string_view op, std::vector<std::string> inputs) {
  return draft.Add(op, std::move(inputs)).outputs[0];
}

// Writes constant weights of some integer type, with one scale or one for each index along an axis.
std::string Dequantized(Draft& draft, const Dims& shape, ElementType type) {
  const int64_t axis = draft.Pick(0, 1);
  const Dims scales = draft.OneIn(3) ? Dims{} : Dims{shape[axis]};
  Node& node = draft.Add("DequantizeLinear", {draft.Constant(shape, {0, 7}, type),
                                              draft.Constant(scales, {0.02, 0.1}, kFloat32)});
  node.attributes["axis"] = axis;
  return node.outputs[0];
}

// Multiplies bytes by constant bytes, and scales the result, as dynamic quantization does.
std::string ScaledIntegerProduct(Draft& draft, const Operand& a) {
  const std::string b = draft.Constant({a.shape.back(), draft.Size()}, {-60, 60}, kInt8);
  Node& cast = draft.Add("Cast", {Result(draft, "MatMulInteger", {a.name, b})});
  cast.attributes["to"] = int64_t{kFloat32};
  return Result(draft, "Mul", {cast.outputs[0], draft.Scalar(0.0078125, kFloat32)});
}

}  // namespace

// Writes a rotary embedding as exporters do: x * cos + Concat(-second half, first half) * sin.
void GenerateRotation(Draft& draft, std::string_view /*op*/) {
  const int64_t half = draft.Size();
  const Dims shape = {draft.Pick(1, 2), draft.Pick(1, 3), draft.Size(), 2 * half};
  const std::string x = draft.FedInput(shape, {}, draft.type());
  const auto index = [&](double value) { return draft.Constant({1}, {value, value}, kInt64); };
  const auto part = [&](int64_t which) {
    const auto start = static_cast<double>(which * half);
    return Result(draft, "Slice",
                  {x, index(start), index(start + static_cast<double>(half)), index(3)});
  };
  Node& join = draft.Add("Concat", {Result(draft, "Neg", {part(1)}), part(0)});
  join.attributes["axis"] = int64_t{3};
  const std::string turned = join.outputs[0];
  const Dims table = Shape(shape).last(draft.Pick(1, 4));
  draft.Add("Add", {Result(draft, "Mul", {x, draft.OtherOperand(table, kSmall)}),
                    Result(draft, "Mul", {turned, draft.OtherOperand(table, kSmall)})});
}

// Writes a convolution with a gate or a BatchNormalization before it, a pool after it, or both. The
// first convolution only gives the image its layout.
void GenerateConvBlock(Draft& draft, std::string_view /*op*/) {
  const int64_t channels = draft.Pick(2, 40);
  const Dims shape = {draft.Pick(1, 2), draft.Pick(1, 4), draft.Pick(2, 9), draft.Pick(2, 9)};
  const std::string x = draft.FedInput(shape, {}, draft.type());
  std::string map = Result(draft, "Conv", {x, draft.Constant({channels, shape[1], 1, 1}, kSmall)});
  map = Result(draft, "Relu", {map});
  const bool has_gate = draft.OneIn(2);
  if (has_gate) {
    const std::string gate = Result(draft, "Sigmoid", {Result(draft, "GlobalAveragePool", {map})});
    map = Result(draft, "Mul", {map, gate});
  } else {
    const auto parameter = [&] { return draft.Constant({channels}, {0.5, 1.5}); };
    map = Result(draft, "BatchNormalization",
                 {map, parameter(), parameter(), parameter(), parameter()});
    if (draft.OneIn(2)) map = Result(draft, "Relu", {map});
  }
  const int64_t side = draft.Pick(1, 2);
  map = Result(draft, "Conv", {map, draft.Constant({draft.Size(), channels, side, side}, kSmall)});
  if (draft.OneIn(2)) draft.Add("GlobalAveragePool", {map});
}

// This generator and the next use large tensors, since `cpu` accepts a chain only above the size at
// which running its nodes together is faster.
void GenerateConvChain(Draft& draft, std::string_view /*op*/) {
  const int64_t wide = draft.Pick(48, 70);
  const Dims shape = {draft.Pick(1, 2), draft.Pick(1, 4), draft.Pick(46, 60), draft.Pick(46, 60)};
  const std::string x = draft.FedInput(shape, {}, draft.type());
  const std::string map =
      Result(draft, "Conv", {x, draft.Constant({wide, shape[1], 1, 1}, kSmall)});
  Node& depthwise =
      draft.Add("Conv", {Result(draft, "Relu", {map}), draft.Constant({wide, 1, 3, 3}, kSmall)});
  depthwise.attributes["group"] = wide;
  draft.MaybeSet(depthwise, "strides", Dims{draft.Pick(1, 2), draft.Pick(1, 2)});
  draft.MaybeSet(depthwise, "pads", Dims{draft.Pick(0, 2), 1, draft.Pick(0, 2), 1});
}

void GenerateElementwiseChain(Draft& draft, std::string_view /*op*/) {
  const Dims shape = {draft.Pick(33, 36), draft.Pick(1000, 1100)};
  std::string x = draft.FedInput(shape, {}, draft.type());
  const bool is_float = kFloats.contains(draft.type());
  if (draft.type() == kBool) {
    draft.Add("Not",
              {Result(draft, "And", {x, draft.OtherOperand(ShapeBroadcastingTo(draft, shape))})});
    return;
  }
  for (int64_t pairs = draft.Pick(1, 2); pairs > 0; --pairs) {
    x = Result(draft, draft.OneOf({"Add", "Mul", "Sub"}),
               {x, draft.OtherOperand(ShapeBroadcastingTo(draft, shape))});
    x = Result(draft, is_float ? draft.OneOf({"Relu", "Sigmoid", "Tanh"}) : "Abs", {x});
  }
}

void GenerateExtendedChain(Draft& draft, std::string_view /*op*/) {
  const Dims shape = {draft.Pick(1000, 1100), draft.Pick(33, 36)};
  Node& cast = draft.Add("Cast", {draft.FedInput(shape, {}, draft.type())});
  cast.attributes["to"] = int64_t{kFloat32};
  const std::string x = cast.outputs[0];
  const std::string terms =
      Result(draft, "Mul", {x, draft.Constant({shape.back()}, kSmall, kFloat32)});
  draft.AddList(draft.Add("ReduceSum", {terms}), "axes", {1}, 13);
}

void GenerateTransposedMatMul(Draft& draft, std::string_view /*op*/) {
  const Operand a = draft.Data(2, 3, Empty::kNever, kSmall);
  const Dims shape = {a.rank() == 3 ? a.shape[0] : 2, draft.Size() + 1, a.shape.back()};
  Node& swap = draft.Add("Transpose", {draft.FedInput(shape, kSmall, draft.type())});
  swap.attributes["perm"] = Dims{0, 2, 1};
  draft.Add("MatMul", {a.name, swap.outputs[0]});
}

// Writes several MatMuls that share their first operand.
void GenerateSiblings(Draft& draft, std::string_view /*op*/) {
  const Operand a = draft.Data(2, 3, Empty::kNever);
  std::vector<std::string> products;
  for (int64_t count = draft.Pick(2, 3); count > 0; --count) {
    products.push_back(
        kFloats.contains(draft.type())
            ? Result(draft, "MatMul",
                     {a.name, draft.Constant({a.shape.back(), draft.Size()}, kSmall)})
            : ScaledIntegerProduct(draft, a));
  }
  draft.Add("Concat", products).attributes["axis"] = int64_t{-1};
}

void GenerateEncodedMatMul(Draft& draft, std::string_view /*op*/) {
  const Operand a = draft.Data(2, 3, Empty::kNever);
  if (!kFloats.contains(draft.type())) {
    ScaledIntegerProduct(draft, a);
    return;
  }
  const ElementType codes = draft.OneOf<ElementType>({kInt8, kUint8});
  draft.Add("MatMul", {a.name, Dequantized(draft, {a.shape.back(), draft.Size()}, codes)});
}

void GenerateEncodedGather(Draft& draft, std::string_view /*op*/) {
  const std::string table =
      Dequantized(draft, {9, draft.Size()}, draft.type() == kInt8 ? kInt8 : kUint8);
  draft.Add("Gather", {table, draft.FedInput({draft.Size()}, {-9, 8}, kInt64)});
}

// The optimizer ties only large tables.
void GenerateTiedEmbedding(Draft& draft, std::string_view /*op*/) {
  const std::string table = draft.Constant({draft.Pick(700, 800), draft.Pick(94, 100)}, kSmall);
  const std::string indices = draft.FedInput({draft.Pick(1, 9)}, {-700, 699}, kInt64);
  const std::string rows = Result(draft, "Gather", {table, indices});
  draft.Add("MatMul", {rows, Result(draft, "Transpose", {table})});
}

}  // namespace tenon::conformance
