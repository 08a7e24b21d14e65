#include "providers/cpu/pool/taps.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/pool/taps_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <Pooling kPooling, class V>
HWY_INLINE V Pool(V a, V b) {
  if constexpr (kPooling == Pooling::kSum) {
    return hn::Add(a, b);
  } else if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::IfThenElse(hn::IsNaN(a), b, AtLeast(a, b));
  } else {
    return hn::Max(a, b);
  }
}

// One row of PoolTaps, in which `first` is the seed or else the first tap.
template <Pooling kPooling, class Tag>
struct TapRow {
  using T = hn::TFromD<Tag>;
  static constexpr int64_t kWidth = hn::MaxLanes(Tag());

  HWY_INLINE auto Scaled(auto total, int64_t i, int64_t count = kWidth) const {
    if constexpr (kPooling == Pooling::kSum) {
      total = hn::Mul(total, scales == nullptr ? hn::Set(Tag(), scale)
                             : count == kWidth ? hn::LoadU(Tag(), scales + i)
                                               : hn::LoadN(Tag(), scales + i, count));
    }
    return total;
  }

  template <int kVectors>
  HWY_INLINE void CombineWhole(int64_t i) const {
    hn::Vec<Tag> totals[kVectors];
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) totals[v] = hn::LoadU(Tag(), first + i + v * kWidth);
    for (int64_t tap = 0; tap < more; ++tap) {
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        totals[v] =
            Pool<kPooling>(totals[v], hn::LoadU(Tag(), others + tap * step + i + v * kWidth));
      }
    }
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      hn::StoreU(Scaled(totals[v], i + v * kWidth), Tag(), target + i + v * kWidth);
    }
  }

  HWY_INLINE void CombineRest(int64_t i, int64_t count) const {
    auto total = hn::LoadN(Tag(), first + i, count);
    for (int64_t tap = 0; tap < more; ++tap) {
      total = Pool<kPooling>(total, hn::LoadN(Tag(), others + tap * step + i, count));
    }
    hn::StoreN(Scaled(total, i, count), Tag(), target + i, count);
  }

  T* target;
  const T* first;
  const T* others;
  int64_t more;
  int64_t step;
  T scale;
  const T* scales;
};

template <Pooling kPooling, class Tag>
HWY_INLINE void CombineRows(const PoolTaps& given) {
  using Row = TapRow<kPooling, Tag>;
  using T = Row::T;
  const PoolTaps taps = given;
  const bool has_seed = taps.seed.data != nullptr;
  const Pitched first = has_seed ? taps.seed : taps.source;
  const int64_t skipped = has_seed || taps.taps == 1 ? 0 : taps.step;
  for (int64_t r = 0; r < taps.rows; ++r) {
    const Row row = {static_cast<T*>(taps.target.data) + r * taps.target.pitch,
                     static_cast<const T*>(first.data) + r * first.pitch,
                     static_cast<const T*>(taps.source.data) + r * taps.source.pitch + skipped,
                     taps.taps - (has_seed ? 0 : 1),
                     taps.step,
                     static_cast<T>(taps.scale),
                     static_cast<const T*>(taps.scales)};
    if constexpr (Row::kWidth == 1) {
      row.template CombineWhole<1>(0);
      continue;
    }
    int64_t i = 0;
    for (; i + 4 * Row::kWidth <= taps.count; i += 4 * Row::kWidth) row.template CombineWhole<4>(i);
    HWY_UNROLL(1)
    for (; i + Row::kWidth <= taps.count; i += Row::kWidth) row.template CombineWhole<1>(i);
    if (i < taps.count) row.CombineRest(i, taps.count - i);
  }
}

// The edges of an image of one channel are rows of one element, for which masks would be slow.
template <Pooling kPooling, class T>
HWY_INLINE void CombineTaps(const PoolTaps& taps) {
  if (taps.count == 1) return CombineRows<kPooling, hn::CappedTag<T, 1>>(taps);
  CombineRows<kPooling, hn::ScalableTag<T>>(taps);
}

template <class T>
void MaxOfTaps(const PoolTaps& taps) {
  CombineTaps<Pooling::kMax, T>(taps);
}

template <class T>
void SumOfTaps(const PoolTaps& taps) {
  CombineTaps<Pooling::kSum, T>(taps);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

template <Pooling kPooling, class T>
TapFunction TapFunctionOf(Isa isa) {
  if constexpr (kPooling == Pooling::kMax) {
    return TENON_DISPATCH(isa, MaxOfTaps<T>);
  } else {
    return TENON_DISPATCH(isa, SumOfTaps<T>);
  }
}

template TapFunction TapFunctionOf<Pooling::kMax, float>(Isa);
template TapFunction TapFunctionOf<Pooling::kMax, double>(Isa);
template TapFunction TapFunctionOf<Pooling::kMax, int8_t>(Isa);
template TapFunction TapFunctionOf<Pooling::kMax, uint8_t>(Isa);
template TapFunction TapFunctionOf<Pooling::kSum, float>(Isa);
template TapFunction TapFunctionOf<Pooling::kSum, double>(Isa);

}  // namespace tenon::cpu
#endif
