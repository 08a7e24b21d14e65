#include "providers/cpu/elementwise/row_functions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/elementwise/row_functions_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <Arithmetic kOperation>
void ComputeRow(const Row& given) {
  const Row row = given;  // The stores below cannot alias a local copy.
  ForEachVector(row.count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    const auto input = [&](size_t operand) TENON_INLINE_LAMBDA {
      const float* data = row.at<float>(operand);
      return row.steps[operand] == 0 ? Splat(*data) : lanes.Load(data + i);
    };
    Vector result = input(1);
    if (kOperation == Arithmetic::kAdd) result = hn::Add(result, input(2));
    if (kOperation == Arithmetic::kSubtract) result = hn::Sub(result, input(2));
    if (kOperation == Arithmetic::kMultiply) result = hn::Mul(result, input(2));
    if (kOperation == Arithmetic::kDivide) result = hn::Div(result, input(2));
    if (kOperation == Arithmetic::kStandardize) {
      result = hn::MulAdd(hn::Sub(result, input(2)), input(3), input(4));
    }
    lanes.Store(result, row.at<float>(0) + i);
  });
}

using Halves = hn::Rebind<hwy::float16_t, Floats>;

template <class From, class To, class Convert>
HWY_INLINE void ConvertRow(const Row& row, Convert convert) {
  const hn::Rebind<From, Floats> from;
  const hn::Rebind<To, Floats> to;
  const From* input = row.at<From>(1);
  To* output = row.at<To>(0);
  int64_t left = row.count;
  for (; left >= kLanes; left -= kLanes, input += kLanes, output += kLanes) {
    hn::StoreU(convert(hn::LoadU(from, input)), to, output);
  }
  hn::StoreN(convert(hn::LoadN(from, input, left)), to, output, left);
}

void Widen(const Row& row) {
  ConvertRow<hwy::float16_t, float>(
      row, [](auto x) TENON_INLINE_LAMBDA { return hn::PromoteTo(Floats(), x); });
}

void Narrow(const Row& row) {
  ConvertRow<float, hwy::float16_t>(
      row, [](auto x) TENON_INLINE_LAMBDA { return hn::DemoteTo(Halves(), x); });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

template <Arithmetic kOperation>
RowFunction FloatArithmetic(Isa isa) {
  return TENON_DISPATCH(isa, ComputeRow<kOperation>);
}

template RowFunction FloatArithmetic<Arithmetic::kAdd>(Isa);
template RowFunction FloatArithmetic<Arithmetic::kSubtract>(Isa);
template RowFunction FloatArithmetic<Arithmetic::kMultiply>(Isa);
template RowFunction FloatArithmetic<Arithmetic::kDivide>(Isa);
template RowFunction FloatArithmetic<Arithmetic::kStandardize>(Isa);

RowFunction HalfConversion(Isa isa, bool widens) {
  return widens ? TENON_DISPATCH(isa, Widen) : TENON_DISPATCH(isa, Narrow);
}

}  // namespace tenon::cpu
#endif
