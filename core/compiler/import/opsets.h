#pragma once

#include <map>
#include <span>
#include <string_view>

#include "core/compiler/import/proto.h"

namespace tenon::core {

// ONNX's own domain has two names, of which Tenon uses the empty one.
inline std::string_view Domain(upb_StringView name) {
  return View(name) == "ai.onnx" ? "" : View(name);
}

// The opset that a model or a function imports for each domain.
class Opsets {
 public:
  using Imports = std::span<const onnx_OperatorSetIdProto* const>;

  // Of a model. Unless `allows_newer`, it refuses an opset that is newer than any Tenon knows.
  Opsets(Imports imports, bool allows_newer);
  // Of a function, which takes from its model the domains that it does not import.
  Opsets(Imports imports, const Opsets& model);

  // A domain that is not imported has its newest opset, as in ONNX Runtime.
  int Of(std::string_view domain) const;

 private:
  std::map<std::string_view, int> versions_;
  bool allows_newer_;
  const Opsets* model_ = nullptr;
};

}  // namespace tenon::core
