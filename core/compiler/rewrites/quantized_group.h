// A quantized model in QDQ form computes each operator in floats, between nodes that dequantize its
// inputs and quantize its result:
//
//   DequantizeLinear(x) --+
//                         +-- Conv -- Relu -- QuantizeLinear
//   DequantizeLinear(w) --+
//
// Such a group can be computed in integers instead. This is the one matcher for it.

#pragma once

#include <algorithm>
#include <cmath>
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

  // Quantizing keeps the order of numbers, so a clamp may as well come after it. This returns the
  // clamp's bounds as integers of the result's type, and that type's own limits where it has none.
  // It returns nothing unless the bounds, the scale and the zero point are single constants.
  struct Bounds {
    bool is_whole_range() const { return lower == least && upper == most; }

    float lower;
    float upper;
    float least;
    float most;
  };
  std::optional<Bounds> QuantizedBounds() const;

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

inline std::optional<QuantizedGroup::Bounds> QuantizedGroup::QuantizedBounds() const {
  // An input that is left out is `absent`, and one that is not a single constant is NaN.
  const auto number = [](const Value* value, float absent) -> float {
    if (value == nullptr) return absent;
    if (!value->is_constant() || value->tensor.count() != 1) return NAN;
    const void* data = value->tensor.data();
    switch (value->type()) {
      case kFloat32:
        return *static_cast<const float*>(data);
      case kInt8:
        return *static_cast<const int8_t*>(data);
      case kUint8:
        return *static_cast<const uint8_t*>(data);
      case kInt16:
        return *static_cast<const int16_t*>(data);
      case kUint16:
        return *static_cast<const uint16_t*>(data);
      default:
        return NAN;
    }
  };
  const ElementType type = quantize->output()->type();
  const float scale = number(quantize->input(1), NAN);
  const float zero = number(quantize->input(2), 0);
  const float lower =
      number(clamp->input(1), clamp->Is("Relu") ? 0 : clamp->attributes().Float("min", -INFINITY));
  const float upper = number(clamp->input(2), clamp->attributes().Float("max", INFINITY));
  if (!TypeSet{kInt8, kUint8, kInt16, kUint16}.contains(type) || !(scale > 0) ||
      std::isinf(scale) || std::isnan(zero) || std::isnan(lower) || std::isnan(upper)) {
    return std::nullopt;
  }
  const auto levels = static_cast<float>(1 << Bits(type));
  const float least = type == kInt8 || type == kInt16 ? -levels / 2 : 0;
  const float most = least + levels - 1;
  const auto level = [&](float bound) {
    return std::clamp(std::nearbyint(bound / scale) + zero, least, most);
  };
  // Clip gives its upper bound if that is below the lower one.
  return Bounds{level(std::min(lower, upper)), level(upper), least, most};
}

}  // namespace tenon::core
