#include "providers/cpu/sampling/blend.h"

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/sampling/blend_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// Computes kVectors vectors of one result, or with kVectors = 0 the first `rest` lanes of one.
template <class T, bool kIsMax, int kVectors>
HWY_INLINE void BlendVectors(const Terms<T>& terms, int64_t result, T start, const T* source,
                             int64_t stride, T* output, size_t rest = 0) {
  const hn::ScalableTag<T> tag;
  constexpr int64_t kWidth = hn::MaxLanes(tag);
  constexpr int kSums = kVectors == 0 ? 1 : kVectors;
  hn::Vec<decltype(tag)> sums[kSums];
  TENON_UNROLL
  for (int i = 0; i < kSums; ++i) sums[i] = hn::Set(tag, start);
  for (int64_t k = 0, term = result; k < terms.count; ++k, term += terms.stride) {
    const int64_t pixel = terms.pixels[term];
    if (!kIsMax && pixel < 0) continue;
    const auto weight = hn::Set(tag, pixel < 0 ? 0 : terms.weights[term]);
    TENON_UNROLL
    for (int i = 0; i < kSums; ++i) {
      const int64_t at = pixel * stride + i * kWidth;
      const auto value = pixel < 0       ? hn::Zero(tag)
                         : kVectors == 0 ? hn::LoadN(tag, source + at, rest)
                                         : hn::LoadU(tag, source + at);
      if constexpr (kIsMax) {
        const auto weighted = hn::Mul(weight, value);
        sums[i] = hn::IfThenElse(hn::Gt(weighted, sums[i]), weighted, sums[i]);
      } else {
        sums[i] = hn::MulAdd(weight, value, sums[i]);
      }
    }
  }
  if (kVectors == 0) return hn::StoreN(sums[0], tag, output, rest);
  TENON_UNROLL
  for (int i = 0; i < kSums; ++i) hn::StoreU(sums[i], tag, output + i * kWidth);
}

template <class T, bool kIsMax>
void BlendAll(const Terms<T> terms, T start, const T* source, int64_t stride, int64_t width,
              T* output) {
  constexpr int64_t kWidth = hn::MaxLanes(hn::ScalableTag<T>());
  for (int64_t p = 0; p < terms.outputs; ++p, output += width) {
    int64_t i = 0;
    for (; i + 4 * kWidth <= width; i += 4 * kWidth) {
      BlendVectors<T, kIsMax, 4>(terms, p, start, source + i, stride, output + i);
    }
    if (i + 2 * kWidth <= width) {
      BlendVectors<T, kIsMax, 2>(terms, p, start, source + i, stride, output + i);
      i += 2 * kWidth;
    }
    if (i + kWidth <= width) {
      BlendVectors<T, kIsMax, 1>(terms, p, start, source + i, stride, output + i);
      i += kWidth;
    }
    if (i < width) {
      BlendVectors<T, kIsMax, 0>(terms, p, start, source + i, stride, output + i, width - i);
    }
  }
}

template <class T>
void AlongPixels(const Terms<T>& terms, const T* source, int64_t stride, int64_t width, T* output) {
  if (terms.combine == Combine::kMax) {
    return BlendAll<T, true>(terms, -std::numeric_limits<T>::infinity(), source, stride, width,
                             output);
  }
  const T zero = terms.combine == Combine::kSignedSum ? -T{0} : T{0};
  BlendAll<T, false>(terms, zero, source, stride, width, output);
}

// Picks the elements from kPairs pairs of vectors, or with kPairs = 0 gathers them from memory.
template <class T, int kPairs>
void PickAndBlend(const LaneTerms<T> terms, const T* line, T* output) {
  const hn::ScalableTag<T> tag;
  const hn::RebindToSigned<decltype(tag)> integers;
  constexpr int64_t kWidth = hn::MaxLanes(tag);
  static_assert(2 * kPairs * kWidth <= LaneTerms<T>::kSlack);
  const int64_t* start = terms.starts;
  for (int64_t first = 0, term = 0; first < terms.outputs; first += kWidth) {
    const T* part = line + *start++;
    auto sum = hn::Set(tag, -T{0});
    for (int64_t k = 0; k < terms.count; ++k, term += kWidth) {
      const auto indices = hn::LoadU(integers, terms.indices + term);
      const auto lanes = hn::IndicesFromVec(
          tag, kPairs == 1 ? indices : hn::And(indices, hn::Set(integers, 2 * kWidth - 1)));
      auto value = kPairs == 0 ? hn::GatherIndex(tag, part, indices) : hn::Zero(tag);
      TENON_UNROLL
      for (int pair = 0; pair < kPairs; ++pair) {
        const T* low = part + 2 * pair * kWidth;
        const auto picked =
            hn::TwoTablesLookupLanes(tag, hn::LoadU(tag, low), hn::LoadU(tag, low + kWidth), lanes);
        const auto is_earlier = hn::Lt(indices, hn::Set(integers, 2 * pair * kWidth));
        value = pair == 0 ? picked : hn::IfThenElse(hn::RebindMask(tag, is_earlier), value, picked);
      }
      const auto weight = hn::LoadU(tag, terms.weights + term);
      sum = hn::IfThenElse(hn::Eq(weight, hn::Zero(tag)), sum, hn::MulAdd(weight, value, sum));
    }
    if (first + kWidth <= terms.outputs) {
      hn::StoreU(sum, tag, output + first);
    } else {
      hn::StoreN(sum, tag, output + first, terms.outputs - first);
    }
  }
}

template <class T>
void AlongLanes(const LaneTerms<T>& terms, const T* line, T* output) {
  constexpr int64_t kPair = 2 * hn::MaxLanes(hn::ScalableTag<T>());
  // SSE2 has no shuffle that follows a table.
  if constexpr (HWY_TARGET != HWY_SSE2) {
    if (terms.reach <= kPair) return PickAndBlend<T, 1>(terms, line, output);
    if (terms.reach <= 2 * kPair) return PickAndBlend<T, 2>(terms, line, output);
    if (terms.reach <= 4 * kPair && kPair >= 16) return PickAndBlend<T, 4>(terms, line, output);
  }
  PickAndBlend<T, 0>(terms, line, output);
}

int64_t BytesInVector() { return 4 * kLanes; }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

template <class T>
void BlendPixels(Isa isa, const Terms<T>& terms, const T* source, int64_t stride, int64_t width,
                 T* output) {
  TENON_DISPATCH(isa, AlongPixels<T>)(terms, source, stride, width, output);
}
template void BlendPixels(Isa, const Terms<float>&, const float*, int64_t, int64_t, float*);
template void BlendPixels(Isa, const Terms<double>&, const double*, int64_t, int64_t, double*);

int64_t BlendVectorBytes(Isa isa) { return TENON_DISPATCH(isa, BytesInVector)(); }

template <class T>
void BlendLanes(Isa isa, const LaneTerms<T>& terms, const T* line, T* output) {
  TENON_DISPATCH(isa, AlongLanes<T>)(terms, line, output);
}
template void BlendLanes(Isa, const LaneTerms<float>&, const float*, float*);
template void BlendLanes(Isa, const LaneTerms<double>&, const double*, double*);

}  // namespace tenon::cpu
#endif
