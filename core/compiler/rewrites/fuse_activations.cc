// Recognizes GELU, Swish and HardSwish as exporters spell them out.

#include <cmath>
#include <utility>

#include "core/compiler/rewrites/match.h"

namespace tenon::core {

Proposal FuseGelu(const Match& match) { return match.Fuse(Node("Gelu", 20, {match["x"]})); }

Proposal FuseTanhGelu(const Match& match) {
  Node gelu("Gelu", 20, {match["x"]});
  gelu.attribute_list.SetString("approximate", "tanh");
  return match.Fuse(std::move(gelu));
}

Proposal FuseSwish(const Match& match) { return match.Fuse(Node("Swish", 24, {match["x"]})); }

Proposal FuseHardSwish(const Match& match) {
  const Attributes gate = match.node("gate").attributes();
  const bool is_sixth = std::abs(gate.Float("alpha") * 6 - 1) < 1e-6F;
  if (!is_sixth || gate.Float("beta") != 0.5F) return std::nullopt;
  return match.Fuse(Node("HardSwish", 14, {match["x"]}));
}

}  // namespace tenon::core
