// Keeps quantized weights as the model stores them. Each way of spelling a product with such
// weights becomes a tenon.lowered.EncodedMatMul, which then gets its epilogue and its siblings like
// any other product. For example,
//
//   w = DequantizeLinear <axis = 0, block_size = 32> (codes, scales)      y = MatMul(x, w)
//
// becomes
//
//   y = EncodedMatMul <encoding = "DequantizeLinear", axis = 0, block_size = 32, K = 576, N = 192>
//       (x, codes, , , scales)
//
// If an Unpack makes the codes, the encoding is "Unpack", and the node reads the packed words.

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "core/compiler/rewrites/match.h"
#include "core/compiler/rewrites/products.h"
#include "tenon/packing.hpp"

namespace tenon::core {
namespace {

using Values = std::span<Value* const>;

bool AreConstants(Values values) {
  return std::ranges::all_of(
      values, [](const Value* value) { return value == nullptr || value->is_constant(); });
}

// A draft that takes the root's place. It has the attributes and the defaults of the node that
// decodes the weights, and that node's operator as its `encoding`.
Node WithEncoding(const Match& match, std::string_view op, const Node& decoder) {
  Node lowered = match.root();
  lowered.SetOperator(op, 1);
  lowered.attribute_list = decoder.attribute_list;
  lowered.attribute_list.SetString("encoding", decoder.op);
  lowered.own_defaults.SetAll(decoder.Defaults(decoder.schema));
  return lowered;
}

Node EncodedProduct(const Match& match, const Node& decoder, Value* codes, Value* bias,
                    Values parameters) {
  Node product = WithEncoding(match, "tenon.lowered.EncodedMatMul", decoder);
  product.inputs = {match.root().input(0), codes, bias, nullptr};
  product.inputs.insert(product.inputs.end(), parameters.begin(), parameters.end());
  return product;
}

void SetSizes(Node& product, int64_t depth, int64_t columns) {
  product.attribute_list.SetInt("K", depth);
  product.attribute_list.SetInt("N", columns);
}

// The Unpack of constants that makes the codes of a DequantizeLinear, or null.
const Node* UnpackBefore(const Match& match, const Node& decoder) {
  const Node* unpack = match.Source(decoder.input(0), "Unpack");
  const bool is_usable = unpack != nullptr && decoder.Is("DequantizeLinear") &&
                         AreConstants(unpack->inputs) && unpack->output()->tensor.has_size();
  return is_usable ? unpack : nullptr;
}

// Makes a lowered DequantizeLinear read the words of an Unpack at input `codes`, if there is one.
void AbsorbUnpack(const Match& match, Node& lowered, size_t codes) {
  const Node* unpack = UnpackBefore(match, match.node("w"));
  if (unpack == nullptr) return;
  const CodePacking packing(unpack->attributes());
  lowered.inputs[codes] = unpack->input(0);
  lowered.attribute_list.SetString("encoding", "Unpack");
  lowered.attribute_list.SetInt("packed_axis", unpack->attributes().Int("axis"));
  lowered.attribute_list.SetInt("radix", packing.radix);
  lowered.attribute_list.SetInt("group_size", packing.group_size);
  lowered.attribute_list.SetInts("shape", unpack->output()->shape());
}

// Whether the matched node `w` can be computed as part of the root, in float32. `decoded` is the
// root's input that comes from it. On the way there, the weights may be rounded to 16 bits only if
// the root stands for an operator of that type, whose own rounding is at least as coarse.
bool CanAbsorbDecoder(const Match& match, const Value* decoded) {
  const Node& decoder = match.node("w");
  const size_t first = UnpackBefore(match, decoder) != nullptr ? 1 : 0;
  if (decoder.provider != match.root().provider ||
      !AreConstants(Values(decoder.inputs).subspan(first)) || !decoded->tensor.has_size() ||
      decoded->tensor.count() == 0) {
    return false;
  }
  const ElementType narrow = decoded->type() == kFloat32 ? decoded->stands_for : decoded->type();
  for (const Value* value = decoded;; value = value->producer->input(0)) {
    if (value->type() != kFloat32 && value->type() != narrow) return false;
    if (value == match["w"]) return true;
  }
}

// Lowers a product whose right operand is `matrix`, or the matched Transpose of it.
std::optional<Node> DecodingProduct(const Match& match, const Value* matrix) {
  const Node& root = match.root();
  const Node& decoder = match.node("w");
  const Shape stored = matrix->shape();
  if (root.input(1)->type() != kFloat32 || !CanAbsorbDecoder(match, root.input(1)) ||
      stored.size() != 2 || !IsPlainProduct(root) || std::ranges::max(stored) >= 1 << 30) {
    return std::nullopt;
  }
  const bool is_swapped =
      match["swapped"] != nullptr && Permutation(match.node("swapped")).value_or(Dims{0})[0] == 1;
  const bool is_transposed = root.attributes().Flag("transB") != is_swapped;
  Node product = EncodedProduct(match, decoder, decoder.input(0), root.input(kBiasOfProduct),
                                Values(decoder.inputs).subspan(1));
  product.attribute_list.SetInt("transB", is_transposed ? 1 : 0);
  SetSizes(product, stored[is_transposed ? 1 : 0], stored[is_transposed ? 0 : 1]);
  return product;
}

// Lowers a Gather of whole rows, so that it decodes only those.
std::optional<Node> DecodingGather(const Match& match) {
  const Node& root = match.root();
  const Node& decoder = match.node("w");
  const size_t rank = root.input(0)->tensor.rank();
  const int64_t axis = root.attributes().Int("axis");
  if (!CanAbsorbDecoder(match, root.input(0)) || rank == 0 ||
      (axis != 0 && axis != -static_cast<int64_t>(rank))) {
    return std::nullopt;
  }
  Node gather = WithEncoding(match, "tenon.lowered.EncodedGather", decoder);
  gather.inputs = {decoder.input(0), root.input(1), decoder.input(1), decoder.input(2)};
  return gather;
}

}  // namespace

Proposal LowerDequantizedMatMul(const Match& match) {
  std::optional<Node> product = DecodingProduct(match, match["w"]);
  if (!product) return std::nullopt;
  AbsorbUnpack(match, *product, 1);
  return Patch::Of(*std::move(product));
}

Proposal LowerPackedMatMul(const Match& match) {
  std::optional<Node> product = DecodingProduct(match, match["matrix"]);
  if (!product) return std::nullopt;
  return Patch::Of(*std::move(product));
}

Proposal LowerMatMulNBits(const Match& match) {
  const Node& root = match.root();
  Value* const parameters[] = {root.input(2), root.input(3), root.input(4)};
  if (!root.input(1)->is_constant() || !AreConstants(parameters)) return std::nullopt;
  return Patch::Of(EncodedProduct(match, root, root.input(1), root.input(5), parameters));
}

Proposal LowerMatMulBnb4(const Match& match) {
  const Node& root = match.root();
  const Values constants = Values(root.inputs).subspan(1);
  // The shape rule has checked the constants if it has given the result a shape.
  if (!AreConstants(constants) || !root.attributes().Flag("transB") ||
      !root.output()->tensor.has_rank()) {
    return std::nullopt;
  }
  return Patch::Of(EncodedProduct(match, root, root.input(1), nullptr, constants.subspan(1)));
}

Proposal LowerIntegerProduct(const Match& match) {
  const Node& root = match.root();
  const Value* weights = root.input(1);
  if (!weights->is_constant() || weights->tensor.rank() != 2 || weights->tensor.count() == 0) {
    return std::nullopt;
  }
  const int64_t columns = weights->shape()[1];
  const auto has = [&](size_t index, int64_t count) {
    const Value* input = root.input(index);
    return input == nullptr || (input->tensor.has_size() && input->tensor.rank() <= 1 &&
                                input->tensor.count() == count);
  };
  const auto is_per_column = [&](size_t index) { return has(index, 1) || has(index, columns); };
  if (!has(2, 1) || !is_per_column(3) || !has(4, 1) || !is_per_column(5) || !has(6, columns)) {
    return std::nullopt;
  }
  Value* const parameters[] = {root.input(2), root.input(3), root.input(4), root.input(5)};
  Node product = EncodedProduct(match, root, root.input(1), root.input(6), parameters);
  SetSizes(product, weights->shape()[0], columns);
  return Patch::Of(std::move(product));
}

Proposal LowerDequantizedGather(const Match& match) {
  std::optional<Node> gather = DecodingGather(match);
  if (!gather) return std::nullopt;
  AbsorbUnpack(match, *gather, 0);
  return InFloat32(match.model(), *std::move(gather));
}

Proposal LowerPackedGather(const Match& match) {
  std::optional<Node> gather = DecodingGather(match);
  if (!gather) return std::nullopt;
  gather->attribute_list.SetInts("shape", match.root().input(0)->shape());
  return InFloat32(match.model(), *std::move(gather));
}

}  // namespace tenon::core
