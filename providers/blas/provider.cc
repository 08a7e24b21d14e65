// The BLAS provider, which runs MatMul and Gemm on any CBLAS library. It uses only Tenon's public
// headers. The table under kept/ is the build's copy of kernels.def, which a reduced build trims.

#include <tenon/provider.hpp>

#include "providers/blas/library.h"
#include "providers/blas/products.h"
#include "tenon/kernel_table.hpp"

namespace tenon::blas {
namespace {

[[maybe_unused]] constexpr TypeSet kFloats = {kFloat32, kFloat64};

#define KERNEL TENON_KEPT_TYPES
#include "kept/providers/blas/kernels.def"
#undef KERNEL

constexpr std::initializer_list<KernelDef> kKernels = {
#define KERNEL(its_domain, name, first, last, type_set, factory, checker, source) \
  {TENON_KERNEL_KEY(its_domain, name, first, last), .prepare = Make##factory, .check = (checker)},
#include "kept/providers/blas/kernels.def"
#undef KERNEL
};

}  // namespace

TENON_PROVIDER("blas", kKernels, .devices = LibraryName);

}  // namespace tenon::blas
