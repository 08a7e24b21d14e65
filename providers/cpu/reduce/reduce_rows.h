// Lets another kernel end with a reduction over the last axis, while its rows are in the cache.
//
//   const std::optional<Reducer> sum = FloatReducer(isa, "ReduceSum");
//   ReduceRows(*sum, floats, rows, length, sums);

#pragma once

#include <optional>
#include <string_view>

#include "providers/cpu/kernels.h"
#include "providers/cpu/reduce/reducer.h"

namespace tenon::cpu {

// Returns the reducer for float32 of a Reduce operator. There is none for ReduceLogSumExp, for any
// other operator, or if this build lacks the operator's own kernel for float32. So a reduced build
// gains no code from it.
inline std::optional<Reducer> FloatReducer([[maybe_unused]] Isa isa,
                                           [[maybe_unused]] std::string_view op) {
#define TENON_FLOAT_REDUCER(name, fold, ending)                                \
  if constexpr (kOnnx##name##Types.contains(kFloat32)) {                       \
    if (op == #name) return ReducerOf<Fold::fold, Ending::ending, float>(isa); \
  }
  TENON_REDUCTIONS(TENON_FLOAT_REDUCER)
#undef TENON_FLOAT_REDUCER
  return std::nullopt;
}

}  // namespace tenon::cpu
