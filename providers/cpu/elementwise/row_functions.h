// Builds elementwise kernels from row functions. A row function computes one Row of the output, and
// is either vector code or a scalar function applied in a loop.

#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "providers/cpu/common/strided.h"
#include "providers/cpu/dispatch.h"
#include "providers/cpu/settings.h"

namespace tenon::cpu {

enum class Arithmetic : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kStandardize,  // (a - b) * c + d
};

// Returns vector code for float32 rows whose inputs are each contiguous or one repeated value. This
// is a template so that a reduced build links only the operations that it uses.
template <Arithmetic kOperation>
RowFunction FloatArithmetic(Isa isa);

// Returns vector code that converts float16 to float32 if `widens`, and otherwise the reverse.
RowFunction HalfConversion(Isa isa, bool widens);

// Applies `Function{}` to each element of a row.
template <class Function, class... Inputs>
void ApplyToRow(const Row& given) {
  const Row row = given;  // The stores below cannot alias a local copy.
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    auto* output = row.at<std::invoke_result_t<Function, Inputs...>>(0);
    for (int64_t i = 0; i < row.count; ++i) {
      output[i] = Function{}(row.at<const Inputs>(kIndex + 1)[i * row.steps[kIndex + 1]]...);
    }
  }(std::index_sequence_for<Inputs...>());
}

// Broadcasts the node's first `arity` inputs to the shape of its output, and calls `function` for
// each row.
void MapWithBroadcast(const KernelContext& context, size_t arity,
                      absl::FunctionRef<void(const Row&)> function);

// Makes a kernel that calls MapWithBroadcast. Its output may overwrite any of those inputs.
Kernel ElementwiseKernel(size_t arity, RowFunction function);

// Turns a generic lambda of one or two elements into a row function. The elements have the type of
// the node's first input.
template <TypeSet kTypes, size_t kArity, class Function>
RowFunction RowFunctionOf(const Context& context, Function /*function*/) {
  RowFunction function = nullptr;
  Dispatch<kTypes>(context.input(0).type(), [&]<class T> {
    if constexpr (kArity == 1) {
      function = ApplyToRow<Function, T>;
    } else {
      function = ApplyToRow<Function, T, T>;
    }
  });
  return function;
}

template <TypeSet kTypes, class Function>
Kernel Unary(const Context& context, Function function) {
  return ElementwiseKernel(1, RowFunctionOf<kTypes, 1>(context, function));
}

template <TypeSet kTypes, class Function>
Kernel Binary(const Context& context, Function function) {
  return ElementwiseKernel(2, RowFunctionOf<kTypes, 2>(context, function));
}

}  // namespace tenon::cpu
