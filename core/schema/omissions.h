// The operators and types that this build's config leaves out. The compiler reads this list to tell
// the user which lines of a config would let a model run. In a full build, the list is empty.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "core/schema/reduced_config.h"

namespace tenon::reduction {

// A record of operators.def that is left out, or whose kernels have lost types. It holds offsets,
// because the relocations of pointers would make it five times as large.
struct Omission {
  constexpr std::string_view signature() const;
  constexpr Types kept() const;  // Every type, for an operator that needs no kernel.

  uint16_t domain_at;  // These three are offsets into kOmittedWords.
  uint16_t op_at;
  uint16_t signature_at;
  uint8_t first_opset;
  uint8_t last_opset;
  uint16_t kept_at;  // An index into kKeptTypes.
};

// Defines kOmissions, the two arrays that they point into, and kGlobalTypes for the config's global
// list.
#include "kept/omissions.def"

constexpr std::string_view Omission::signature() const { return kOmittedWords + signature_at; }
constexpr Types Omission::kept() const { return kKeptTypes[kept_at]; }

// Returns null if this build has the operator with all its types.
constexpr const Omission* FindOmission(std::string_view domain, std::string_view op, int opset) {
  for (const Omission& omission : kOmissions) {
    if (omission.first_opset <= opset && opset <= omission.last_opset &&
        op == kOmittedWords + omission.op_at && domain == kOmittedWords + omission.domain_at) {
      return &omission;
    }
  }
  return nullptr;
}

// Whether this build has a kernel of a standard operator for any type. Code that only serves that
// operator checks this, so that the linker can drop it.
consteval bool KeepsOperator(std::string_view op) {
  const Omission* omission = FindOmission(kOnnxDomain, op, kLatestOpset);
  return omission == nullptr || omission->kept().data != TypeSet{};
}

}  // namespace tenon::reduction
