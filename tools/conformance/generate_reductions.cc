// Generators for reductions, cumulative operators and normalizations.

#include <numeric>

#include "tools/conformance/generators.h"

namespace tenon::conformance {

void GenerateArgExtreme(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 4, Empty::kNever, {-8, 8, true, true});
  Node& node = draft.Add(op, {x.name});
  draft.MaybeSet(node, "axis", draft.SpellAxis(draft.Pick(0, x.rank() - 1), x.rank()));
  draft.MaybeSet(node, "keepdims", draft.Pick(0, 1));
  if (draft.opset() >= 12) draft.MaybeSet(node, "select_last_index", draft.Pick(0, 1));
}

void GenerateCumSum(Draft& draft, std::string_view op) {
  const Operand x =
      draft.Data(1, 4, Empty::kAnyAxis, op == "CumProd" ? Values{0.999, 1.001} : Values{});
  const auto axis = static_cast<double>(draft.SpellAxis(draft.Pick(0, x.rank() - 1), x.rank()));
  Node& node = draft.Add(op, {x.name, draft.Scalar(axis, draft.OneOf({kInt32, kInt64}))});
  draft.MaybeSet(node, "exclusive", draft.Pick(0, 1));
  draft.MaybeSet(node, "reverse", draft.Pick(0, 1));
}

void GenerateLogCumSumExp(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 4);
  draft.MaybeSet(draft.Add(op, {x.name}), "axis",
                 draft.SpellAxis(draft.Pick(0, x.rank() - 1), x.rank()));
}

void GenerateReduction(Draft& draft, std::string_view op) {
  // A long product avoids overflow and underflow only if its factors are near 1. Empty inputs are
  // generated only for the sums, whose result is then plainly zero.
  const Values values = op == "ReduceProd"     ? Values{0.999, 1.001}
                        : op == "ReduceLogSum" ? Values{0.25, 4}
                                               : Values{};
  const bool is_sum = op == "ReduceSum" || op == "ReduceSumSquare" || op == "ReduceL1";
  const Operand x = draft.Data(1, 5, is_sum ? Empty::kAnyAxis : Empty::kNever, values);
  Node& node = draft.Add(op, {x.name});
  draft.MaybeSet(node, "keepdims", draft.Pick(0, 1));
  Dims axes = draft.Axes(x.rank(), draft.Pick(1, x.rank()));
  for (int64_t& axis : axes) axis = draft.SpellAxis(axis, x.rank());
  if (!draft.OneIn(5)) draft.AddList(node, "axes", axes, op == "ReduceSum" ? 13 : 18);
}

void GenerateChannelNorm(Draft& draft, std::string_view op) {
  const bool is_batch = op == "BatchNormalization";
  const Operand x = draft.Data(is_batch ? 2 : 3, 5, Empty::kNever);
  const Dims channels = {x.shape[1]};
  std::vector<std::string> inputs = {x.name, draft.OtherOperand(channels),
                                     draft.OtherOperand(channels)};
  if (is_batch) {
    inputs.insert(inputs.end(),
                  {draft.Constant(channels, {}), draft.Constant(channels, {0.25, 4})});
  }
  draft.MaybeSet(draft.Add(op, inputs), "epsilon", 0.01F);
}

void GenerateGroupNorm(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(3, 5, Empty::kNever);
  const Dims channels = {x.shape[1]};
  Node& node = draft.Add(op, {x.name, draft.OtherOperand(channels), draft.OtherOperand(channels)});
  node.attributes["num_groups"] = std::gcd(channels[0], draft.OneOf<int64_t>({1, 2, 12, 32, 0}));
  draft.MaybeSet(node, "epsilon", 0.01F);
}

void GenerateLrn(Draft& draft, std::string_view op) {
  Node& node = draft.Add(op, {draft.Data(4, 4, Empty::kFirstAxis).name});
  node.attributes["size"] = draft.OneOf<int64_t>({5, 5, 5, 3, 1, 4});
  draft.MaybeSet(node, "alpha", 0.25F);
  draft.MaybeSet(node, "beta", draft.OneOf({0.75F, 0.5F}));
  draft.MaybeSet(node, "bias", 2.0F);
}

void GenerateLayerNorm(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 4, Empty::kNever);
  const int64_t axis = draft.OneIn(2) ? x.rank() - 1 : draft.Pick(0, x.rank() - 1);
  const Dims row = Shape(x.shape).subspan(axis);
  std::vector<std::string> inputs = {x.name, draft.OtherOperand(row)};
  if (!draft.OneIn(3) && op != "RMSNormalization") inputs.push_back(draft.OtherOperand(row));
  Node& node = draft.Add(op, inputs);
  node.attributes["axis"] = draft.SpellAxis(axis, x.rank());
  draft.MaybeSet(node, "epsilon", 0.01F);
}

// Values far from zero catch a kernel that does not subtract the maximum.
void GenerateSoftmax(Draft& draft, std::string_view op) {
  const Values values = draft.OneIn(4) ? Values{96, 104, true, true} : Values{};
  const Operand x = draft.Data(2, 4, Empty::kNever, values);
  draft.MaybeSet(draft.Add(op, {x.name}), "axis",
                 draft.SpellAxis(draft.Pick(0, x.rank() - 1), x.rank()));
}

}  // namespace tenon::conformance
