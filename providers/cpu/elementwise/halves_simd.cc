#include "providers/cpu/elementwise/halves.h"

#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/elementwise/halves_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using Halves = hn::Rebind<hwy::float16_t, Floats>;

void Widen(const Row& row) {
  for (int64_t i = 0; i < row.count; i += kLanes) {
    const auto count = static_cast<size_t>(row.count - i);
    hn::StoreN(hn::PromoteTo(Floats(), hn::LoadN(Halves(), row.at<hwy::float16_t>(1) + i, count)),
               Floats(), row.at<float>(0) + i, count);
  }
}

void Narrow(const Row& row) {
  for (int64_t i = 0; i < row.count; i += kLanes) {
    const auto count = static_cast<size_t>(row.count - i);
    hn::StoreN(hn::DemoteTo(Halves(), hn::LoadN(Floats(), row.at<float>(1) + i, count)), Halves(),
               row.at<hwy::float16_t>(0) + i, count);
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

RowFunction HalfConversion(Isa isa, bool widens) {
  return widens ? TENON_DISPATCH(isa, Widen) : TENON_DISPATCH(isa, Narrow);
}

}  // namespace tenon::cpu
#endif
