// Declares what the kernel tables name: for each line, its factory and its sets of types. Those are
// narrowed in a reduced build, and empty for an operator that it leaves out.

#pragma once

#include "op_reduction/omissions.h"
#include "providers/cpu/dispatch.h"
#include "providers/cpu/settings.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

inline constexpr TypeSet kFloat = {kFloat32};
inline constexpr TypeSet kFloats = {kFloat32, kFloat64};
inline constexpr TypeSet kHalves = {kFloat16, kBfloat16};
inline constexpr TypeSet kBools = {kBool};
inline constexpr TypeSet kBytes = {kInt8, kUint8};
inline constexpr TypeSet kQuantized = kBytes | TypeSet{kInt16, kUint16};
inline constexpr TypeSet kWide = kFloats | TypeSet{kInt32, kInt64};
inline constexpr TypeSet kSigned = kWide | TypeSet{kInt8, kInt16};
inline constexpr TypeSet kNumbers = kSigned | TypeSet{kUint8, kUint16, kUint32, kUint64};
// Whatever can be moved as whole bytes.
inline constexpr TypeSet kMovable =
    kNumbers | kBools | kHalves | TypeSet{kComplex64,      kComplex128, kFloat8E4M3Fn,
                                          kFloat8E4M3Fnuz, kFloat8E5M2, kFloat8E5M2Fnuz,
                                          kFloat8E8M0};

#define KERNEL(domain, op, first, last, types, factory, check, source) \
  Kernel Make##factory(PrepareContext& context);                       \
  inline constexpr reduction::Types k##domain##op##Kept =              \
      reduction::KeptTypes(k##domain##Domain, #op, first);             \
  inline constexpr TypeSet k##domain##op##Types = (types) & k##domain##op##Kept.data;
#include "contrib_ops/cpu/kernels.def"
#include "providers/cpu/kernels.def"
#undef KERNEL

// The kernel whose function `choose<T>()` returns for the first input's type.
template <TypeSet kTypes, class Choose>
Kernel KernelByType(const Context& context, Choose choose, uint32_t in_place = 0) {
  void (*run)(const KernelContext&) = nullptr;
  Dispatch<kTypes>(context.input(0).type(),
                   [&]<class T> { run = choose.template operator()<T>(); });
  return {run, in_place};
}

void CheckAllFloat(PrepareContext& context);
void CheckCast(PrepareContext& context);
void CheckDequantize(PrepareContext& context);
void CheckEpilogue(PrepareContext& context);
void CheckPow(PrepareContext& context);
void CheckQuantize(PrepareContext& context);

}  // namespace tenon::cpu
