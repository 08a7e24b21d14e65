// What this build's config leaves out: the type filter of the providers' kernels, and the core's
// source for explaining a refusal.

#pragma once

#include <initializer_list>
#include <string_view>

#include "op_reduction/types.h"

namespace tenon::reduction {

// A line of rules.def that is gone, or has lost types.
struct Omission {
  constexpr std::string_view domain() const { return text; }
  constexpr std::string_view op() const { return text + domain().size() + 1; }
  constexpr std::string_view signature() const { return op().data() + op().size() + 1; }
  constexpr size_t size() const { return domain().size() + op().size() + signature().size() + 3; }
  constexpr bool Covers(std::string_view its_domain, std::string_view its_op, int opset) const {
    return first_opset <= opset && opset <= last_opset && op() == its_op && domain() == its_domain;
  }

  const char* text;  // Those three with a zero after each.
  int first_opset;
  int last_opset;
  Types kept;  // All of them for an operator that needs no kernel, even if it is gone.
};

// Defines kOmissions, and kGlobalTypes for the config's global list.
#include "kept/omissions.def"

consteval Types KeptTypes(std::string_view domain, std::string_view op, int opset) {
  for (const Omission& omission : kOmissions) {
    if (omission.Covers(domain, op, opset)) return omission.kept;
  }
  return {};
}

}  // namespace tenon::reduction
