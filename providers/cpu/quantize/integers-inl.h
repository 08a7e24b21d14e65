// Vectors of 32-bit integers, their dot products, and loads and stores of quantized bytes. Highway
// includes this header once for each instruction set.

#if defined(TENON_CPU_INTEGERS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_INTEGERS_INL_H_
#undef TENON_CPU_INTEGERS_INL_H_
#else
#define TENON_CPU_INTEGERS_INL_H_
#endif

#include <cstring>

#include "providers/cpu/common/vectors-inl.h"
#include "providers/cpu/quantize/quantize_bytes.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

using Ints = hn::RebindToSigned<Floats>;
using IntVector = hn::Vec<Ints>;
using Shorts = hn::Repartition<int16_t, Ints>;
using LaneBytes = hn::Rebind<uint8_t, Ints>;

HWY_INLINE IntVector SplatInt(int32_t value) { return hn::Set(Ints(), value); }

HWY_INLINE IntVector SplatWord(const void* source) {
  int32_t word = 0;
  std::memcpy(&word, source, sizeof(word));
  return SplatInt(word);
}

// Reads each lane of `a` and `b` as two int16, and adds their dot product to that lane of `sum`.
HWY_INLINE IntVector DotShorts(IntVector sum, IntVector a, IntVector b) {
#if HWY_TARGET == HWY_AVX2
  // GCC would otherwise start several products before it added any, and run out of registers.
  __m256i product;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
      : "+x"(sum.raw), "=&x"(product)
      : "x"(a.raw), "x"(b.raw));
  return sum;
#else
  return hn::Add(
      sum, hn::WidenMulPairwiseAdd(Ints(), hn::BitCast(Shorts(), a), hn::BitCast(Shorts(), b)));
#endif
}

// DotBytes does the same with four bytes in each lane, and may run only if Settings::dot_products
// is true. It uses inline assembly because Highway has these instructions only in separate targets,
// for which all other vector code would be compiled once more.
inline constexpr bool kMayHaveDots =
    HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;
HWY_INLINE IntVector DotBytes(IntVector sum, [[maybe_unused]] IntVector dot_bytes,
                              [[maybe_unused]] IntVector signed_bytes) {
#if HWY_TARGET == HWY_AVX3
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(dot_bytes.raw), "v"(signed_bytes.raw));
#elif HWY_TARGET == HWY_AVX2
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(dot_bytes.raw), "x"(signed_bytes.raw));
#elif HWY_ARCH_ARM_A64
  asm(
#ifndef __ARM_FEATURE_DOTPROD
      ".arch armv8.2-a+dotprod\n\t"
#endif
      "sdot %0.4s, %1.16b, %2.16b"
      : "+w"(sum.raw)
      : "w"(dot_bytes.raw), "w"(signed_bytes.raw));
#endif
  return sum;
}

// Does what DotShorts does in one instruction of VNNI, under the same condition as DotBytes.
HWY_INLINE IntVector DotShortsAtOnce(IntVector sum, IntVector a, IntVector b) {
#if HWY_TARGET == HWY_AVX3
  asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_AVX2
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#else
  sum = DotShorts(sum, a, b);
#endif
  return sum;
}

// Loads and stores one quantized byte for each lane. A load subtracts the zero point, and a store
// adds it.
class ByteLanes {
 public:
  HWY_INLINE explicit ByteLanes(ZeroPoint zero)
      : flip_(SplatInt(zero.flip)),
        zero_(SplatInt(zero.value)),
        low_(Splat(static_cast<float>(-zero.value))),
        high_(Splat(static_cast<float>(255 - zero.value))) {}

  HWY_INLINE IntVector Load(const uint8_t* source, Whole /*lanes*/) const {
    return Centre(hn::LoadU(LaneBytes(), source));
  }
  HWY_INLINE IntVector Load(const uint8_t* source, Partial lanes) const {
    return Centre(hn::LoadN(LaneBytes(), source, lanes.count));
  }
  HWY_INLINE IntVector Repeat(const uint8_t* source) const {
    return Centre(hn::Set(LaneBytes(), *source));
  }

  // The stores round half to even, and saturate.
  HWY_INLINE void Store(Vector steps, uint8_t* target, Whole /*lanes*/) const {
    hn::StoreU(Round(steps), LaneBytes(), target);
  }
  HWY_INLINE void Store(Vector steps, uint8_t* target, Partial lanes) const {
    hn::StoreN(Round(steps), LaneBytes(), target, lanes.count);
  }

 private:
  HWY_INLINE IntVector Centre(hn::Vec<LaneBytes> bytes) const {
    return hn::Sub(hn::Xor(hn::PromoteTo(Ints(), bytes), flip_), zero_);
  }
  HWY_INLINE hn::Vec<LaneBytes> Round(Vector steps) const {
    const Vector bounded = Bound(hn::IfThenElseZero(hn::Eq(steps, steps), steps), low_, high_);
    // Adding 1.5 * 2^23 rounds to an integer, and leaves that integer in the low bits. In the
    // lowest byte, adding the flip flips the top bit.
    const IntVector rounded = hn::BitCast(Ints(), hn::Add(bounded, Splat(0x1.8p23F)));
    const IntVector bytes = hn::Add(rounded, hn::Add(zero_, flip_));
    return hn::TruncateTo(LaneBytes(), hn::BitCast(hn::RebindToUnsigned<Ints>(), bytes));
  }

  IntVector flip_;
  IntVector zero_;
  Vector low_;
  Vector high_;
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
