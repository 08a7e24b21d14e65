// Kernels made from a function of one element of each input.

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

// A template, so that a reduced build links only the operations that it uses.
template <Arithmetic kOperation>
RowFunction FloatArithmetic(Isa isa);

RowFunction HalfConversion(Isa isa, bool widens);

// Applies `Function{}` along a row.
template <class Function, class... Inputs>
void ApplyToRow(const Row& given) {
  const Row row = given;  // A copy, which the stores below cannot alias.
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    auto* output = row.at<std::invoke_result_t<Function, Inputs...>>(0);
    for (int64_t i = 0; i < row.count; ++i) {
      output[i] = Function{}(row.at<const Inputs>(kIndex + 1)[i * row.steps[kIndex + 1]]...);
    }
  }(std::index_sequence_for<Inputs...>());
}

// Broadcasts the node's first `arity` inputs to its output.
void MapWithBroadcast(const KernelContext& context, size_t arity,
                      absl::FunctionRef<void(const Row&)> function);

Kernel ElementwiseKernel(size_t arity, RowFunction function);

// The row function of a generic lambda, for one or two inputs of the first input's type.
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
