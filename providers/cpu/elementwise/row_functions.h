// Turns a function of single elements into a row function, which computes one Row of a result. The
// compiler vectorizes it for each instruction set.

#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "providers/cpu/common/prefetch.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/dispatch.h"
#include "providers/cpu/elementwise/program.h"
#include "providers/cpu/settings.h"

namespace tenon::cpu {

enum class Arithmetic : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kStandardize,  // (a - b) * c + d
};

// Returns vector code for float32 rows whose inputs are each contiguous or one repeated value. It
// also takes the end of a row in a vector, which suits the short rows of other kernels. This is a
// template so that a reduced build links only the operations that it uses.
template <Arithmetic kOperation>
RowFunction FloatArithmetic(Isa isa);

// Returns vector code that converts float16 to float32 if `widens`, and otherwise the reverse.
RowFunction HalfConversion(Isa isa, bool widens);

// The type in which a function gets an element. Compilers vectorize bytes, but not bools.
template <class T>
using Plain = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

// The same for a function that ignores signs, so that two integer types can share its code.
template <class T>
using Signless = std::conditional_t<std::is_integral_v<T>, std::make_unsigned<Plain<T>>,
                                    std::type_identity<T>>::type;

// Applies `Function{}` to the elements of a row from `begin` to `end`, one at a time. `cold` has
// the compiler keep the loop small.
template <class Function, class... Inputs>
[[gnu::noinline, gnu::cold]] void ApplyToElements(const Row& row, int64_t begin, int64_t end) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) __attribute__((always_inline)) {
    auto* output = row.at<Plain<std::invoke_result_t<Function, Inputs...>>>(0);
    for (int64_t i = begin; i < end; ++i) {
      output[i] = Function{}(row.at<const Inputs>(kIndex + 1)[i * row.steps[kIndex + 1]]...);
    }
  }(std::index_sequence_for<Inputs...>());
}

// The row function of code that has no vector form.
template <class Function, class... Inputs>
void ApplyToRow(const Row& row) {
  ApplyToElements<Function, Inputs...>(row, 0, row.count);
}

// A function may have a vector form for only some operands, as integer division has. It then has
// the further members `IsEasy` and `Easy`, and the second must give the function's own result.
template <class Function, class... Inputs>
concept HasEasyCase = requires(Inputs... inputs) { Function::IsEasy(inputs...); };

// Reads an operand a block at a time. For a repeated value, every block is the same copies of it.
template <class T, int64_t kBlock>
struct BlockReader {
  BlockReader(const Row& row, size_t operand, void* copies)
      : block(row.at<T>(operand)), stride(row.steps[operand] * kBlock) {
    if (stride == 0) block = std::fill_n(static_cast<T*>(copies), kBlock, T{*block}) - kBlock;
  }

  const T* block;
  int64_t stride;
};

template <int64_t kBlock, class T>
void PrefetchBlock(const T* block) {
#pragma GCC unroll 8
  for (int64_t i = 0; i < kBlock; i += 64 / sizeof(T)) PrefetchStream(block + i);
}

// The loop over a block has a fixed length that fills whole vectors, so that the compiler writes
// only the one vector loop.
template <class Function, class... Inputs>
void ApplyToBlocks(const Row& row) {
  using Result = Plain<std::invoke_result_t<Function, Inputs...>>;
  constexpr bool kHasEasyCase = HasEasyCase<Function, Inputs...>;
  constexpr int64_t kBlock =
      64 / (kHasEasyCase ? 1 : std::min({sizeof(Result), sizeof(Inputs)...}));
  const int64_t whole = row.count / kBlock * kBlock;
  const auto run = [&](Result* output, BlockReader<Inputs, kBlock>... inputs) {
    for (int64_t first = 0; first < whole;
         first += kBlock, ((inputs.block += inputs.stride), ...)) {
      (PrefetchBlock<kBlock>(inputs.block), ..., PrefetchBlock<kBlock>(output + first));
      if constexpr (kHasEasyCase) {
        int hard = 0;
        for (int64_t i = 0; i < kBlock; ++i) hard |= Function::IsEasy(inputs.block[i]...) ? 0 : 1;
        if (hard != 0) {
          ApplyToElements<Function, Inputs...>(row, first, first + kBlock);
          continue;
        }
      }
      TENON_INDEPENDENT
#pragma GCC unroll 1
      for (int64_t i = 0; i < kBlock; ++i) {
        if constexpr (kHasEasyCase) {
          output[first + i] = Function::Easy(inputs.block[i]...);
        } else {
          output[first + i] = Function{}(inputs.block[i]...);
        }
      }
    }
  };
  // GCC 12.2 crashes if this array is declared inside the lambda.
  alignas(64) std::byte copies[sizeof...(Inputs)][kBlock * std::max({sizeof(Inputs)...})];
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    if (whole > 0) run(row.at<Result>(0), {row, kIndex + 1, copies[kIndex]}...);
  }(std::index_sequence_for<Inputs...>());
  if (whole < row.count) ApplyToElements<Function, Inputs...>(row, whole, row.count);
}

template <class Function, class... Inputs>
RowFunction VectorRow(const Context& context) {
  return Vectorized<ApplyToBlocks<Function, Inputs...>>(IsaOf(context));
}

// Makes the row function of a generic lambda of kArity elements. They have the type of the node's
// first input.
template <TypeSet kTypes, size_t kArity, template <class> class As = Plain, class Function>
RowFunction RowFunctionOf(const Context& context, Function /*function*/) {
  RowFunction function = nullptr;
  Dispatch<kTypes>(context.input(0).type(), [&]<class T> {
    if constexpr (kArity == 1) function = VectorRow<Function, As<T>>(context);
    if constexpr (kArity == 2) function = VectorRow<Function, As<T>, As<T>>(context);
    if constexpr (kArity == 3) function = VectorRow<Function, As<T>, As<T>, As<T>>(context);
  });
  return function;
}

template <TypeSet kTypes, template <class> class As = Plain, class Function>
Kernel Unary(const Context& context, Function function) {
  return ElementwiseKernel(1, RowFunctionOf<kTypes, 1, As>(context, function));
}

template <TypeSet kTypes, template <class> class As = Plain, class Function>
Kernel Binary(const Context& context, Function function) {
  return ElementwiseKernel(2, RowFunctionOf<kTypes, 2, As>(context, function));
}

// Stores a number as a parameter that has the type of the node's first input.
template <TypeSet kTypes>
Program::Source ParameterLikeInput(const Context& context, Program& program, double number) {
  Program::Source source = {};
  Dispatch<kTypes>(context.input(0).type(),
                   [&]<class T> { source = program.Parameter(static_cast<T>(number)); });
  return source;
}

// Like Unary, for a function that also takes a fixed number, such as an attribute.
template <TypeSet kTypes, class Function>
Kernel UnaryWith(const Context& context, double number, Function function) {
  Program program;
  program.Add(RowFunctionOf<kTypes, 2>(context, function),
              {Program::Input(0), ParameterLikeInput<kTypes>(context, program, number)});
  return std::move(program).AsKernel();
}

}  // namespace tenon::cpu
