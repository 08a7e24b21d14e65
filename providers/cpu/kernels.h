// Declares what the kernel tables name. Each line of a table gives a factory, such as MakeAdd, and
// a set of element types, such as kOnnxAddTypes. A reduced build narrows those sets, and the set of
// an operator that it leaves out is empty.

#pragma once

#include <span>

#include "providers/cpu/dispatch.h"
#include "providers/cpu/settings.h"
#include "tenon/kernel_table.hpp"
#include "tenon/provider.hpp"

namespace tenon::cpu {

inline constexpr TypeSet kFloat = {kFloat32};
inline constexpr TypeSet kFloats = {kFloat32, kFloat64};
inline constexpr TypeSet kHalves = {kFloat16, kBfloat16};
inline constexpr TypeSet kBools = {kBool};
inline constexpr TypeSet kBytes = {kInt8, kUint8};
inline constexpr TypeSet kStrings = {kString};
inline constexpr TypeSet kIndices = {kInt32, kInt64};
inline constexpr TypeSet kWide = kFloats | kIndices;
inline constexpr TypeSet kSummable = kWide | TypeSet{kUint32, kUint64};
inline constexpr TypeSet kSigned = kWide | TypeSet{kInt8, kInt16};
inline constexpr TypeSet kUnsigned = {kUint8, kUint16, kUint32, kUint64};
inline constexpr TypeSet kIntegers = kUnsigned | kIndices | TypeSet{kInt8, kInt16};
inline constexpr TypeSet kNumbers = kIntegers | kFloats;
inline constexpr TypeSet kFloat8s = {kFloat8E4M3Fn, kFloat8E4M3Fnuz, kFloat8E5M2, kFloat8E5M2Fnuz};
inline constexpr TypeSet kSubBytes = {kInt4,       kUint4,      kInt2,      kUint2,
                                      kFloat4E2M1, kFloat6E2M3, kFloat6E3M2};
inline constexpr TypeSet kQuantized = kBytes | kFloat8s | kSubBytes | TypeSet{kInt16, kUint16};
inline constexpr TypeSet kQuantizedTables = kFloat8s | TypeSet{kInt4, kUint4, kUint8, kFloat4E2M1};
inline constexpr TypeSet kReals = kNumbers | kBools | kHalves | kQuantized | TypeSet{kFloat8E8M0};
// The types whose elements are whole bytes, and can be copied as such.
inline constexpr TypeSet kMovable = kNumbers | kBools | kHalves | kFloat8s | kStrings |
                                    TypeSet{kComplex64, kComplex128, kFloat8E8M0};

#define KERNEL(domain, op, first, last, types, factory, check, source)                          \
  Kernel Make##factory(PrepareContext& context);                                                \
  inline constexpr OperandTypes k##domain##op##Kept = KeptTypes(k##domain##Domain, #op, first); \
  inline constexpr TypeSet k##domain##op##Types = (types) & k##domain##op##Kept.data;
#include "contrib_ops/cpu/kernels.def"
#include "providers/cpu/kernels.def"
#undef KERNEL

// The lines of the tables that this build keeps.
std::span<const KernelDef> KernelTable();

// Makes a kernel whose run function is `choose<T>()`, where T is the type of the first input. Bit i
// of `in_place` lets the first output overwrite input i.
template <TypeSet kTypes, class Choose>
Kernel KernelByType(const Context& context, Choose choose, uint32_t in_place = 0) {
  void (*run)(const KernelContext&) = nullptr;
  Dispatch<kTypes>(context.input(0).type(),
                   [&]<class T> { run = choose.template operator()<T>(); });
  return {run, {in_place}};
}

// Declines a node unless all its inputs have the same element type.
inline void CheckOneType(PrepareContext& context) {
  for (size_t i = 1; i < context.input_count(); ++i) {
    const TensorView input = context.input(i);
    if (input && input.type() != context.input(0).type()) {
      Fail(TENON_UNSUPPORTED, "no kernel for parameters of ", input.type());
    }
  }
}

void CheckAttention(PrepareContext& context);
void CheckCast(PrepareContext& context);
void CheckConvBlock(PrepareContext& context);
void CheckConvChain(PrepareContext& context);
void CheckDequantizePacked(PrepareContext& context);
void CheckElementwiseChain(PrepareContext& context);
void CheckEpilogue(PrepareContext& context);
void CheckExtendedChain(PrepareContext& context);
void CheckFloat32Result(PrepareContext& context);
void CheckGroupQueryAttention(PrepareContext& context);
void CheckMatMulNBits(PrepareContext& context);
void CheckMoE(PrepareContext& context);
void CheckPow(PrepareContext& context);
void CheckQMoE(PrepareContext& context);
void CheckQuantize(PrepareContext& context);
void CheckResize(PrepareContext& context);
void CheckScatter(PrepareContext& context);
void CheckUpsampling(PrepareContext& context);

}  // namespace tenon::cpu
