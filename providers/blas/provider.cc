// The BLAS provider, which runs MatMul and Gemm on any CBLAS library. It uses only Tenon's public
// headers. The table under kept/ is the build's copy of kernels.def, which a reduced build trims.

#include <initializer_list>
#include <tenon/kernel_table.hpp>
#include <tenon/provider.hpp>

#include "providers/blas/library.h"
#include "providers/blas/products.h"

namespace tenon::blas {
namespace {

[[maybe_unused]] constexpr TypeSet kFloats = {kFloat32, kFloat64};

constexpr std::initializer_list<KernelDef> kKernels = {
#define KERNEL(domain, op, first, last, types, factory, checker, source)          \
  {TENON_KERNEL_FIELDS(domain, op, first, last, types), .prepare = Make##factory, \
   .check = (checker)},
#include "kept/providers/blas/kernels.def"
#undef KERNEL
};

}  // namespace

TENON_PROVIDER("blas", kKernels, .devices = LibraryName);

}  // namespace tenon::blas
