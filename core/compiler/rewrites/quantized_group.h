// A quantized model in QDQ form computes each operator in floats, between nodes that dequantize its
// inputs and quantize its result:
//
//   DequantizeLinear(x) --+
//                         +-- Conv -- Relu -- QuantizeLinear
//   DequantizeLinear(w) --+
//
// Such a group can be computed in integers instead. This is the one matcher for it.

#pragma once

#include <optional>
#include <vector>

#include "core/compiler/rewrites/match.h"

namespace tenon::core {

struct QuantizedGroup {
  // Finds the group that ends in the root of the match, which is a QuantizeLinear. No node outside
  // the group may read the results of the centre and the clamp. If `may_have_clamp` is false, a
  // Relu or a Clip is taken for the centre itself.
  static std::optional<QuantizedGroup> Find(const Match& match, bool may_have_clamp);

  // The DequantizeLinear before an input of the centre, or null.
  const Node* dequantize(size_t input) const {
    return input < dequantizes.size() ? dequantizes[input] : nullptr;
  }

  // The nodes that a patch at the QuantizeLinear absorbs. The DequantizeLinear nodes are not among
  // them, since other groups may share them. They go away with their last reader.
  std::vector<const Node*> absorbed() const {
    return clamp != nullptr ? std::vector{centre, clamp} : std::vector{centre};
  }

  std::vector<const Node*> dequantizes{};
  const Node* centre = nullptr;
  const Node* clamp = nullptr;  // A Relu or a Clip after the centre, if any.
  const Node* quantize = nullptr;
};

inline std::optional<QuantizedGroup> QuantizedGroup::Find(const Match& match, bool may_have_clamp) {
  const auto sole_source = [&](const Node& reader) -> const Node* {
    const Node* node = match.Source(reader.input(0));
    const bool fits = node != nullptr && node->domain.empty() && node->has_one_output() &&
                      node->output()->uses.size() == 1;
    return fits ? node : nullptr;
  };
  QuantizedGroup group = {.centre = sole_source(match.root()), .quantize = &match.root()};
  if (may_have_clamp && group.centre != nullptr && group.centre->Has(kClamps)) {
    group.clamp = group.centre;
    group.centre = sole_source(*group.clamp);
  }
  if (group.centre == nullptr || group.centre->Has(kMeasure | kHosted)) return std::nullopt;
  bool has_quantized_input = false;
  for (size_t i = 0; i < group.centre->inputs.size(); ++i) {
    // The data of a shape input must stay as the shape rule expects them.
    const Value* input = group.centre->schema->IsShapeInput(i) ? nullptr : group.centre->inputs[i];
    group.dequantizes.push_back(match.Source(input, "DequantizeLinear"));
    has_quantized_input = has_quantized_input || group.dequantizes.back() != nullptr;
  }
  if (!has_quantized_input) return std::nullopt;
  return group;
}

}  // namespace tenon::core
