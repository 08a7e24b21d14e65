#include "core/compiler/passes/left_out.h"

#include "core/compiler/passes/infer.h"
#include "core/schema/omissions.h"

namespace tenon::core {

using reduction::kGlobalTypes;
using reduction::Omission;

void InferLeftOut(const Node& node) {
  const Omission* omission = reduction::FindOmission(node.domain, node.op, node.opset);
  if (omission != nullptr) ApplySignature(node, omission->signature());
}

reduction::Usage UsageOf(const Node& node, std::string_view signature) {
  const auto types = [&](Role role) {
    const ElementType type = node.Bind().TypeInRole(signature, role);
    return type == kUndefined ? kEveryType : TypeSet{type};
  };
  return {signature, {types(Role::kData), types(Role::kSecond)}};
}

bool LeftOut::Add(const Node& node) {
  const Omission* omission = reduction::FindOmission(node.domain, node.op, node.opset);
  if (omission == nullptr) return false;
  bool is_missing = node.schema == nullptr;
  const bool takes_any_type = omission->kept() == reduction::Types{};
  for (const Role role : {Role::kData, Role::kSecond}) {
    const ElementType type = node.Bind().TypeInRole(omission->signature(), role);
    const TypeSet kept = role == Role::kData ? omission->kept().data : omission->kept().second;
    if (type == kUndefined || kept.contains(type)) continue;
    is_missing = true;
    if (!kGlobalTypes.contains(type)) missing_global_types_ = missing_global_types_ | TypeSet{type};
  }
  // A config that has a global list of types cannot give types for single operators too.
  if (kGlobalTypes == kEveryType ? is_missing : node.schema == nullptr) {
    const bool names_types = kGlobalTypes == kEveryType && !takes_any_type;
    missing_.Add({node.domain, node.opset, node.op},
                 names_types ? UsageOf(node, omission->signature()) : reduction::Usage{});
  }
  return is_missing;
}

std::string LeftOut::Advice() const {
  std::string lines = missing_.Format();
  if (missing_global_types_ != TypeSet{}) {
    lines += "# in place of the present list:\n";
    lines += reduction::FormatGlobalTypes(kGlobalTypes | missing_global_types_);
  }
  if (lines.empty()) return lines;
  lines.pop_back();
  return "\nThis is a reduced build. These lines in its config would add what was left out:\n" +
         lines;
}

}  // namespace tenon::core
