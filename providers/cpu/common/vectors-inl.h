// The vector types and helpers that every _simd.cc file shares. Highway includes this header once
// for each instruction set.

#if defined(TENON_CPU_VECTORS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_VECTORS_INL_H_
#undef TENON_CPU_VECTORS_INL_H_
#else
#define TENON_CPU_VECTORS_INL_H_
#endif

#include <array>
#include <cstdint>

#include "hwy/highway.h"
#include "providers/cpu/settings.h"

#ifndef TENON_DISPATCH
// Yields a pointer to the version of `function` that was compiled for `isa`. Highway always
// compiles the baseline version, and the linker drops it if nothing refers to it.
#define TENON_DISPATCH(isa, function)                                                             \
  std::array<decltype(&HWY_STATIC_DISPATCH(function)), 3>{                                        \
      TENON_KEEPS_BASELINE ? &HWY_STATIC_DISPATCH(function) : nullptr, HWY_CHOOSE_AVX2(function), \
      HWY_CHOOSE_AVX3(function)}[static_cast<size_t>(isa)]
// An array of vectors stays in registers only if every loop over it is unrolled.
#define TENON_UNROLL _Pragma("GCC unroll 36")
#define TENON_INLINE_LAMBDA __attribute__((always_inline)) HWY_ATTR
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr int64_t kLanes = hn::MaxLanes(Floats());
inline constexpr int kRegisters = HWY_ARCH_ARM_A64 || kLanes == 16 ? 32 : 16;

HWY_INLINE Vector Splat(float value) { return hn::Set(Floats(), value); }

// Whole and Partial let one loop body handle both full vectors and the remainder. Whole loads and
// stores all lanes. Partial accesses the first `count` lanes, and never the memory after them.
struct Whole {
  static HWY_INLINE Vector Load(const float* source) { return hn::LoadU(Floats(), source); }
  // Replaces the lanes past the end of the data with those of `rest`. A whole vector has none.
  static HWY_INLINE Vector Fill(Vector value, Vector /*rest*/) { return value; }
  static HWY_INLINE void Store(Vector value, float* target) { hn::StoreU(value, Floats(), target); }
};

struct Partial {
  HWY_INLINE Vector Load(const float* source) const { return hn::LoadN(Floats(), source, count); }
  HWY_INLINE Vector Fill(Vector value, Vector rest) const {
    return hn::IfThenElse(hn::FirstN(Floats(), count), value, rest);
  }
  HWY_INLINE void Store(Vector value, float* target) const {
    hn::StoreN(value, Floats(), target, count);
  }

  size_t count;
};

// Calls `body(index, lanes)` for each vector in a row of `count` elements. `lanes` is Whole, or
// Partial for the remainder.
template <class Body>
HWY_INLINE void ForEachVector(int64_t count, const Body& body) {
  int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) body(index, Whole());
  if (index < count) body(index, Partial{static_cast<size_t>(count - index)});
}

// Returns a vector whose lane i is the sum of the lanes of sums[i]. Each round adds neighbouring
// lanes, and halves the number of vectors.
HWY_INLINE Vector SumEach(Vector (&sums)[kLanes]) {
  TENON_UNROLL
  for (int count = kLanes / 2; count > 0; count /= 2) {
    TENON_UNROLL
    for (int64_t i = 0; i < count; ++i) {
      sums[i] = hn::Add(hn::ConcatEven(Floats(), sums[2 * i + 1], sums[2 * i]),
                        hn::ConcatOdd(Floats(), sums[2 * i + 1], sums[2 * i]));
    }
  }
  return sums[0];
}

// These clamps propagate a NaN in `value`. The min and max instructions of x86 return their second
// operand if either is NaN, so there the order of the operands is enough.
template <class V>
HWY_INLINE V AtLeast(V value, V low) {
  return HWY_ARCH_X86 ? hn::Max(low, value) : hn::IfThenElse(hn::Lt(value, low), low, value);
}
template <class V>
HWY_INLINE V AtMost(V value, V high) {
  return HWY_ARCH_X86 ? hn::Min(high, value) : hn::IfThenElse(hn::Gt(value, high), high, value);
}
template <class V>
HWY_INLINE V Bound(V value, V low, V high) {
  return AtMost(AtLeast(value, low), high);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
