#include "providers/cpu/common/halves.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/common/halves_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToUnsigned<Floats>;

// Calls `body(index, vector, lanes)` for `count` elements of type T, which may be unaligned. The
// lanes after the last element are zero.
template <class T, class Body>
HWY_INLINE void ForEachUnaligned(const void* data, int64_t count, const Body& body) {
  const hn::Rebind<T, Floats> elements;
  const hn::Repartition<uint8_t, decltype(elements)> bytes;
  const auto* first = static_cast<const uint8_t*>(data);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    body(i, hn::BitCast(elements, hn::LoadU(bytes, first + i * sizeof(T))), Whole());
  }
  if (i == count) return;
  HWY_ALIGN uint8_t rest[kLanes * sizeof(T)] = {};
  std::memcpy(rest, first + i * sizeof(T), (count - i) * sizeof(T));
  body(i, hn::BitCast(elements, hn::LoadU(bytes, rest)), Partial{static_cast<size_t>(count - i)});
}

TypeSet Exact(ElementType type, const void* data, int64_t count) {
  const Words words;
  auto largest = hn::Zero(words);  // Without their signs, floats sort like their bits.
  if (type != kFloat32) {
    ForEachUnaligned<uint16_t>(data, count, [&](int64_t, auto halves, auto) TENON_INLINE_LAMBDA {
      largest = hn::Max(largest, hn::And(hn::PromoteTo(words, halves), hn::Set(words, 0x7fff)));
    });
    const bool is_finite = hn::ReduceMax(words, largest) < (type == kFloat16 ? 0x7c00 : 0x7f80);
    return is_finite ? TypeSet{type} : TypeSet{};
  }
  auto seen = largest;
  auto below_steps = largest;
  ForEachUnaligned<float>(data, count, [&](int64_t, Vector x, auto) TENON_INLINE_LAMBDA {
    const Vector size = hn::Abs(x);
    largest = hn::Max(largest, hn::BitCast(words, size));
    seen = hn::Or(seen, hn::BitCast(words, size));
    // The smallest step of float16 is 2^-24, and adding 0.5 rounds a float32 to such steps.
    const Vector stepped = hn::Sub(hn::Add(size, Splat(0.5F)), Splat(0.5F));
    below_steps = hn::Or(below_steps, hn::BitCast(words, hn::Xor(stepped, size)));
  });
  const auto are_zero = [&](auto bits, uint32_t mask) TENON_INLINE_LAMBDA {
    return hn::AllTrue(words, hn::Eq(hn::And(bits, hn::Set(words, mask)), hn::Zero(words)));
  };
  constexpr uint32_t kInfinity = 0x7f800000;
  constexpr uint32_t kLargestFloat16 = 0x477fe000;
  const uint32_t most = hn::ReduceMax(words, largest);
  const bool is_bfloat16 = most < kInfinity && are_zero(seen, 0xffff);
  const bool is_float16 =
      most <= kLargestFloat16 && are_zero(seen, 0x1fff) && are_zero(below_steps, ~0U);
  return (is_bfloat16 ? TypeSet{kBfloat16} : TypeSet{}) |
         (is_float16 ? TypeSet{kFloat16} : TypeSet{});
}

template <class Half>
void Widen(const void* halves, int64_t count, float* floats) {
  ForEachUnaligned<Half>(halves, count, [&](int64_t i, auto x, auto lanes) TENON_INLINE_LAMBDA {
    lanes.Store(hn::PromoteTo(Floats(), x), floats + i);
  });
}

void WidenAny(ElementType type, const void* halves, int64_t count, float* floats) {
  (type == kFloat16 ? Widen<hwy::float16_t> : Widen<hwy::bfloat16_t>)(halves, count, floats);
}

void Narrow(ElementType type, const void* floats, int64_t count, uint16_t* halves) {
  const hn::Rebind<uint16_t, Floats> bits;
  ForEachUnaligned<float>(floats, count, [&](int64_t i, Vector x, auto) TENON_INLINE_LAMBDA {
    const auto narrow =
        type == kFloat16 ? hn::BitCast(bits, hn::DemoteTo(hn::Rebind<hwy::float16_t, Floats>(), x))
                         : hn::TruncateTo(bits, hn::ShiftRight<16>(hn::BitCast(Words(), x)));
    if (i + kLanes <= count) return hn::StoreU(narrow, bits, halves + i);
    hn::StoreN(narrow, bits, halves + i, count - i);
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

// Ordinary weights fail in their first chunk, so they are not read to the end.
TypeSet ExactHalves(Isa isa, TypeSet candidates, ElementType type, const void* data,
                    int64_t count) {
  constexpr int64_t kChunk = 1024;
  for (int64_t first = 0; first < count && candidates != TypeSet{}; first += kChunk) {
    const void* chunk = static_cast<const char*>(data) + first * (type == kFloat32 ? 4 : 2);
    candidates =
        candidates & TENON_DISPATCH(isa, Exact)(type, chunk, std::min(kChunk, count - first));
  }
  return candidates;
}

void WidenHalves(Isa isa, ElementType type, const void* halves, int64_t count, float* floats) {
  TENON_DISPATCH(isa, WidenAny)(type, halves, count, floats);
}

void NarrowToHalves(Isa isa, ElementType type, const void* floats, int64_t count,
                    uint16_t* halves) {
  TENON_DISPATCH(isa, Narrow)(type, floats, count, halves);
}

}  // namespace tenon::cpu
#endif
