// The BLAS provider: MatMul and Gemm over any CBLAS. It uses only Tenon's public headers, apart
// from the includes that let a reduced build trim its table.

#include <tenon/provider.hpp>

#include "op_reduction/omissions.h"
#include "providers/blas/library.h"
#include "providers/blas/products.h"

namespace tenon::blas {
namespace {

[[maybe_unused]] constexpr int kNow = 27;
[[maybe_unused]] constexpr TypeSet kFloats = {kFloat32, kFloat64};

// As constants of their own, since GCC 12.2 cannot compute them inside the list below.
#define KERNEL(domain, op, first, last, types, factory, check, source) \
  constexpr TypeSet k##op##Types =                                     \
      (types) & reduction::KeptTypes(k##domain##Domain, #op, first).data;
#include "kept/providers/blas/kernels.def"
#undef KERNEL

constexpr std::initializer_list<KernelDef> kKernels = {
#define KERNEL(its_domain, name, first, last, type_set, factory, checker, source) \
  {.domain = k##its_domain##Domain,                                               \
   .op = #name,                                                                   \
   .opsets = {first, last},                                                       \
   .types = k##name##Types,                                                       \
   .prepare = Make##factory,                                                      \
   .check = (checker)},
#include "kept/providers/blas/kernels.def"
#undef KERNEL
};

}  // namespace

TENON_PROVIDER("blas", kKernels, .devices = LibraryName);

}  // namespace tenon::blas
