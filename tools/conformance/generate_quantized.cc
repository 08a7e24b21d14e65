// Generators for the operators on packed codes, and for the quantized operators of com.microsoft.

#include <string>
#include <vector>

#include "tenon/geometry.hpp"
#include "tenon/node.hpp"
#include "tenon/packing.hpp"
#include "tools/conformance/generators.h"

namespace tenon::conformance {
namespace {

constexpr Values kBlockScales = {0.0625, 0.125};

}  // namespace

// Unpack reads the result of a Pack, since not every word is a valid group of digits.
void GeneratePacking(Draft& draft, std::string_view op) {
  const bool has_bits = draft.OneIn(2);
  const int64_t bits = draft.Pick(1, 8);
  const int64_t radix = has_bits ? int64_t{1} << bits : draft.OneOf({3, 5, 11});
  Dims shape = Dims::Filled(draft.Pick(1, 3), draft.Pick(1, 5));
  const int64_t axis = draft.Pick(0, std::ssize(shape) - 1);
  shape[axis] = draft.Size();
  Node& pack = draft.Add("Pack", {draft.FedInput(shape, Below(radix), kUint8)});
  pack.attributes["axis"] = draft.SpellAxis(axis, std::ssize(shape));
  if (has_bits) {
    pack.attributes["bits"] = bits;
  } else {
    pack.attributes["radix"] = radix;
    pack.attributes["group_size"] = draft.Pick(1, 5);
  }
  if (op == "Unpack") {
    draft.Add(op, {pack.outputs[0], draft.Scalar(static_cast<double>(shape[axis]), kInt64)})
        .attributes = pack.attributes;
  }
  pack.attributes["output_type"] =
      int64_t{op == "Unpack" ? draft.type() : draft.OneOf({kUint8, kUint32})};
}

// The blocks are random bytes, except for those that would make a scale infinite or NaN.
void GenerateDequantizePacked(Draft& draft, std::string_view op) {
  constexpr uint8_t kHalfExponent = 0x7c;
  const PackedFormat& format = kPackedFormats[draft.Pick(0, std::ssize(kPackedFormats) - 1)];
  const int64_t rows = draft.Pick(1, 3);
  const int64_t blocks = draft.Pick(1, 2);
  const Value bytes = draft.Random({rows * blocks * format.bytes}, Below(256), kUint8);
  for (uint8_t& byte : bytes.As<uint8_t>()) {
    if ((byte & kHalfExponent) == kHalfExponent) byte ^= 0x40;
  }
  Node& node = draft.Add(op, {draft.FedInput(bytes)});
  node.attributes["format"] = std::string(format.name);
  node.attributes["shape"] = Dims{rows, blocks * format.elements};
}

void GenerateGatherBlockQuantized(Draft& draft, std::string_view op) {
  const int64_t bits = draft.OneOf({4, 8});
  const int64_t block = draft.OneOf({16, 32, 128});
  const int64_t rows = draft.Size();
  const int64_t blocks = draft.Pick(1, 4);
  Node& node = draft.AddIn(kMicrosoftDomain, 1, op,
                           {draft.Constant({rows, blocks * block * bits / 8}, Below(256)),
                            draft.FedInput({draft.Pick(1, 3), draft.Pick(1, 5)}, Below(rows),
                                           draft.OneOf({kInt32, kInt64})),
                            draft.Constant({rows, blocks}, kBlockScales, kFloat32)});
  if (draft.OneIn(2)) {
    node.inputs.push_back(draft.Constant({rows, CeilDiv(blocks * bits, 8)}, Below(256)));
  }
  node.attributes["bits"] = bits;
  node.attributes["block_size"] = block;
}

// There is no `accuracy_level`, which would let a provider round the input as it likes.
void GenerateMatMulNBits(Draft& draft, std::string_view op) {
  const Operand a = draft.Data(2, 3, Empty::kFirstAxis);
  const int64_t bits = draft.OneOf({4, 4, 8, 2});
  const int64_t block = draft.OneOf({16, 32, 128});
  const int64_t columns = draft.Size();
  const int64_t blocks = CeilDiv(a.shape.back(), block);
  const Dims zero_points = {columns, CeilDiv(blocks * bits, 8)};
  Node& node =
      draft.AddIn(kMicrosoftDomain, 1, op,
                  {a.name, draft.Constant({columns, blocks, block * bits / 8}, Below(256), kUint8),
                   draft.Constant({columns, blocks}, kBlockScales),
                   draft.OneIn(2) ? "" : draft.Constant(zero_points, Below(256), kUint8), "",
                   draft.OneIn(2) ? "" : draft.Constant({columns}, {})});
  node.attributes = {{"K", a.shape.back()}, {"N", columns}, {"bits", bits}, {"block_size", block}};
}

void GenerateMatMulBnb4(Draft& draft, std::string_view op) {
  const Operand a = draft.Data(2, 3, Empty::kFirstAxis);
  const int64_t block = draft.OneOf({16, 64});
  const int64_t columns = draft.Size();
  const int64_t count = columns * a.shape.back();
  Node& node = draft.AddIn(kMicrosoftDomain, 1, op,
                           {a.name, draft.Constant({CeilDiv(count, 2)}, Below(256), kUint8),
                            draft.Constant({CeilDiv(count, block)}, {0.25, 1})});
  node.attributes = {{"K", a.shape.back()},
                     {"N", columns},
                     {"block_size", block},
                     {"quant_type", draft.Pick(0, 1)}};
}

void GenerateMatMulIntegerToFloat(Draft& draft, std::string_view op) {
  const Values data = FullByteRange(draft.type());
  const Operand a = draft.Data(2, 4, Empty::kFirstAxis, data);
  const int64_t columns = draft.Size();
  const Dims each = {draft.OneIn(2) ? 1 : columns};
  const ElementType type = draft.OneOf({kInt8, draft.type()});
  draft.AddIn(kMicrosoftDomain, 1, op,
              {a.name, draft.OtherOperand({a.shape.back(), columns}, FullByteRange(type), type),
               draft.Scalar(0.03125, kFloat32), draft.Constant(each, kBlockScales, kFloat32),
               draft.OneIn(3) ? "" : draft.Constant({}, data),
               draft.OneIn(3) ? "" : draft.Constant(each, FullByteRange(type), type),
               draft.OneIn(2) ? "" : draft.Constant({columns}, {}, kFloat32)});
}

void GenerateQGemm(Draft& draft, std::string_view op) {
  const Values data = FullByteRange(draft.type());
  const Operand a = draft.Data(2, 2, Empty::kNever, data);
  const int64_t transpose_a = draft.Pick(0, 1);
  const int64_t transpose_b = draft.Pick(0, 1);
  const int64_t depth = a.shape[1 - transpose_a];
  const int64_t columns = draft.Size();
  const Dims b = transpose_b == 1 ? Dims{columns, depth} : Dims{depth, columns};
  const Dims each = draft.OneIn(2) ? Dims() : Dims{columns};
  const ElementType type = draft.OneOf({kInt8, draft.type()});
  Node& node =
      draft.AddIn(kMicrosoftDomain, 1, op,
                  {a.name, draft.Scalar(0.03125, kFloat32), draft.Constant({}, data),
                   draft.OtherOperand(b, FullByteRange(type), type),
                   draft.Constant(each, kBlockScales, kFloat32),
                   draft.Constant(each, FullByteRange(type), type),
                   draft.OneIn(2) ? "" : draft.Constant({columns}, {-9999, 9999}, kInt32)});
  if (draft.OneIn(2)) {
    node.inputs.insert(node.inputs.end(), {draft.Scalar(3, kFloat32), draft.Constant({}, data)});
  }
  node.attributes = {{"transA", transpose_a}, {"transB", transpose_b}};
  draft.MaybeSet(node, "alpha", 0.5F);
}

void GenerateQLinearBinary(Draft& draft, std::string_view op) {
  const Values data = FullByteRange(draft.type());
  const Operand a = draft.Data(1, 4, Empty::kAnyAxis, data);
  const auto scale = [&] { return draft.Constant({}, kBlockScales, kFloat32); };
  const auto zero = [&] { return draft.OneIn(4) ? "" : draft.Constant({}, data); };
  draft.AddIn(
      kMicrosoftDomain, 1, op,
      {a.name, scale(), zero(), draft.OtherOperand(ShapeBroadcastingTo(draft, a.shape), data),
       scale(), zero(), draft.Scalar(op == "QLinearMul" ? 1 : 0.25, kFloat32), zero()});
}

}  // namespace tenon::conformance
