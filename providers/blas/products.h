// The factories that kernels.def names.

#pragma once

#include <tenon/provider.hpp>

namespace tenon::blas {

Kernel MakeGemm(PrepareContext& context);
Kernel MakeMatMul(PrepareContext& context);

}  // namespace tenon::blas
