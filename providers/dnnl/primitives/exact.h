// Functions of each element that are right for every value, NaN and infinity included.

#pragma once

#include <functional>
#include <vector>

#include "providers/dnnl/host/elements.h"
#include "providers/dnnl/plan/bounds.h"
#include "providers/dnnl/plan/builder.h"

namespace tenon::onednn {

inline constexpr Range kSafeRange = {-kSafe, kSafe};

// Applies oneDNN's functions in turn. They are post-ops where the values are known to be trusted,
// and otherwise primitives whose result is repaired.
Result ApplyExactly(Builder& builder, Result x, const std::vector<Function>& functions,
                    const Definition& definition);

// Has `compute` make a new tensor from the elements of `x` as a float32 vector, and repairs it.
Tensor Repaired(Builder& builder, const Tensor& x, const Definition& definition,
                const std::function<Result(const Tensor&)>& compute);

// The tensors broadcast together.
Tensor CombineOnHost(Builder& builder, Combination kind, const Tensor& a, const Tensor& b);

// LeakyRelu, and PRelu with one slope.
Result LeakyRelu(Builder& builder, Result x, float slope);

}  // namespace tenon::onednn
