// Makes a provider's table of KernelDef from a file that has one kernel to a line, such as
//
//   KERNEL(Onnx, Relu, 6, kLatestOpset, kFloats, ...)
//
// A table in that form can be trimmed by a reduced build, which drops the lines of the operators
// that its config leaves out, and narrows the element types of the others.

#ifndef TENON_KERNEL_TABLE_HPP_
#define TENON_KERNEL_TABLE_HPP_

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "tenon/provider.hpp"

namespace tenon {
namespace detail {

// An operator for which a reduced build keeps only some types, or none.
struct Narrowing {
  std::string_view domain;
  std::string_view op;
  int first_opset;
  int last_opset;
  OperandTypes kept;
};

inline constexpr std::initializer_list<Narrowing> kNarrowings = {
#ifdef TENON_NARROWED_TYPES
#include TENON_NARROWED_TYPES
#endif
};

}  // namespace detail

// The element types that this build keeps of an operator. Outside a reduced build, that is all.
consteval OperandTypes KeptTypes(std::string_view domain, std::string_view op, int opset) {
  for (const detail::Narrowing& entry : detail::kNarrowings) {
    if (entry.op == op && entry.domain == domain && entry.first_opset <= opset &&
        opset <= entry.last_opset) {
      return entry.kept;
    }
  }
  return {};
}

}  // namespace tenon

// Declares a constant, such as kOnnxReluTypes, with the types that this build keeps of a line's.
// It is separate from the table because GCC 12.2 cannot compute it there.
#define TENON_KEPT_TYPES(domain, op, first, last, types, ...) \
  constexpr ::tenon::TypeSet k##domain##op##Types =           \
      (types) & ::tenon::KeptTypes(::tenon::k##domain##Domain, #op, first).data;

// The first fields of a line's KernelDef.
#define TENON_KERNEL_KEY(its_domain, name, first, last)                           \
  .domain = ::tenon::k##its_domain##Domain, .op = #name, .opsets = {first, last}, \
  .types = k##its_domain##name##Types

#endif  // TENON_KERNEL_TABLE_HPP_
