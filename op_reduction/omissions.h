// What this build's config leaves out: the type filter of the providers' kernels, and the core's
// source for explaining a refusal.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "op_reduction/types.h"

namespace tenon::reduction {

// A line of rules.def that is gone, or has lost types. It has no pointers, whose relocations would
// make it five times as large.
struct Omission {
  constexpr std::string_view signature() const;
  constexpr Types kept() const;  // All of them for an operator that needs no kernel.

  uint16_t domain_at;  // Each is a place in kOmittedWords.
  uint16_t op_at;
  uint16_t signature_at;
  uint8_t first_opset;
  uint8_t last_opset;
  uint16_t kept_at;  // In kKeptTypes.
};

// Defines kOmissions, the two arrays that they point into, and kGlobalTypes for the config's global
// list.
#include "kept/omissions.def"

constexpr std::string_view Omission::signature() const { return kOmittedWords + signature_at; }
constexpr Types Omission::kept() const { return kKeptTypes[kept_at]; }

// Null if the operator is whole.
constexpr const Omission* FindOmission(std::string_view domain, std::string_view op, int opset) {
  for (const Omission& omission : kOmissions) {
    if (omission.first_opset <= opset && opset <= omission.last_opset &&
        op == kOmittedWords + omission.op_at && domain == kOmittedWords + omission.domain_at) {
      return &omission;
    }
  }
  return nullptr;
}

consteval Types KeptTypes(std::string_view domain, std::string_view op, int opset) {
  const Omission* omission = FindOmission(domain, op, opset);
  return omission != nullptr ? omission->kept() : Types{};
}

}  // namespace tenon::reduction
