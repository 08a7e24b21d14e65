// Makes a provider's table of kernels from a file that has one kernel to a line. For a file
// kernels.def with lines such as
//
//   KERNEL(Onnx, Relu, 6, kLatestOpset, kFloats, Relu)
//
// the table is
//
//   constexpr tenon::TypeSet kFloats = {tenon::kFloat32, tenon::kFloat16};
//   constexpr std::initializer_list<tenon::KernelDef> kKernels = {
//   #define KERNEL(d, op, a, b, types, f) {TENON_KERNEL_FIELDS(d, op, a, b, types), .run = f},
//   #include "kernels.def"
//   #undef KERNEL
//   };
//
// The first five columns are fixed, and the rest are the provider's own. A reduced build can trim a
// table in this form: it drops the lines of the operators that its config leaves out, and narrows
// the element types of the others. It may drop every line, which is why the table is not an array.

#ifndef TENON_KERNEL_TABLE_HPP_
#define TENON_KERNEL_TABLE_HPP_

#include <cstdint>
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

// The first entry matches no operator, and keeps the array from being empty. GCC 12.2 rejects a
// std::initializer_list here.
inline constexpr Narrowing kNarrowings[] = {
    {"", "", 0, 0, {kEveryType, kEveryType}},
#ifdef TENON_NARROWED_TYPES
#include TENON_NARROWED_TYPES
#endif
};

// Has a set computed apart from the table that uses it. GCC 12.2 rejects some function calls in the
// elements of a constexpr std::initializer_list.
template <TypeSet kTypes>
inline constexpr TypeSet kComputed = kTypes;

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

// A line of the table of a provider that compiles subgraphs. Besides what the host reads, it has
// the function with which the provider's compiler translates the operator:
//
//   constexpr std::initializer_list<TranslatedKernel<void(Program&, const NodeView&)>> kKernels = {
//       {{.op = "Relu", .types = {kFloat32}}, TranslateRelu},
//   };
//   FindKernel(kKernels, node).translate(program, node);
template <class Signature>
struct TranslatedKernel : KernelDef {
  Signature* translate;
};

// The first line of a table that has a node's domain, operator and opset.
template <class Table>
const auto& FindKernel(const Table& table, const NodeView& node) {
  for (const auto& line : table) {
    if (node.op() == line.op && node.domain() == line.domain && line.opsets.first <= node.opset() &&
        node.opset() <= line.opsets.last) {
      return line;
    }
  }
  Fail(TENON_INTERNAL_ERROR, "the provider's table has no ", node.op(), " at opset ", node.opset());
}

// Declines a node, from a line's check. The parts form the reason that `tenon inspect` shows.
template <class... Parts>
[[noreturn]] void Decline(const Parts&... parts) {
  Fail(TENON_UNSUPPORTED, parts...);
}

}  // namespace tenon

// The first fields of a line's KernelDef, with those of its types that this build keeps.
#define TENON_KERNEL_FIELDS(its_domain, name, first, last, type_set)              \
  .domain = ::tenon::k##its_domain##Domain, .op = #name, .opsets = {first, last}, \
  .types = ::tenon::detail::kComputed<                                            \
      (type_set) & ::tenon::KeptTypes(::tenon::k##its_domain##Domain, #name, first).data>

// The same fields for a provider whose kernels also need the kept types, to instantiate only those.
// Such a provider declares them from KeptTypes, with names like kOnnxReluTypes.
#define TENON_KERNEL_KEY(its_domain, name, first, last)                           \
  .domain = ::tenon::k##its_domain##Domain, .op = #name, .opsets = {first, last}, \
  .types = k##its_domain##name##Types

#endif  // TENON_KERNEL_TABLE_HPP_
