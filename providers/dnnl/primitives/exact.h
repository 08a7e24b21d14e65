// Elementwise functions that are right for every value, including NaN and infinity, where oneDNN's
// own are not.

#pragma once

#include <functional>
#include <vector>

#include "providers/dnnl/host/elements.h"
#include "providers/dnnl/plan/bounds.h"
#include "providers/dnnl/plan/builder.h"

namespace tenon::onednn {

inline constexpr Range kSafeRange = {-kSafeBound, kSafeBound};

// Applies oneDNN's `functions` one after another. They become post-ops if the values are known to
// lie in the definition's trusted range. Otherwise they run as separate primitives, and the host
// repairs the result.
Result ApplyExactly(Builder& builder, Result x, const std::vector<Function>& functions,
                    const Definition& definition);

// Calls `compute` with the elements of `x` as a float32 vector. `compute` must return a new tensor.
// The host then computes its untrusted elements again from the definition.
Tensor Repaired(Builder& builder, const Tensor& x, const Definition& definition,
                const std::function<Result(const Tensor&)>& compute);

// Computes a binary function on the host. The two tensors broadcast together.
Tensor CombineOnHost(Builder& builder, Combination kind, const Tensor& a, const Tensor& b);

// Computes LeakyRelu, which is also PRelu with a single slope.
Result LeakyRelu(Builder& builder, Result x, float slope);

}  // namespace tenon::onednn
