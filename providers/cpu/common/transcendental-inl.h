// Transcendental functions on vectors. The polynomials are minimax fits on the stated intervals.

#if defined(TENON_CPU_TRANSCENDENTAL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_TRANSCENDENTAL_INL_H_
#undef TENON_CPU_TRANSCENDENTAL_INL_H_
#else
#define TENON_CPU_TRANSCENDENTAL_INL_H_
#endif

#include <limits>
#include <numbers>

#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// Evaluates a polynomial by Horner's rule. The coefficients start with the constant term.
template <class... Higher>
HWY_INLINE Vector Polynomial(Vector x, float coefficient, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Splat(coefficient);
  } else {
    return hn::MulAdd(Polynomial(x, higher...), x, Splat(coefficient));
  }
}

// Writes e^x as 2^n * (1 + rest), for float32 or float64. The integer n is within the range of the
// type's exponents, or a little beyond it.
template <class V>
struct Exponential {
  using T = hn::TFromV<V>;
  using Integers = hn::RebindToSigned<hn::DFromV<V>>;
  static constexpr bool kIsFloat = sizeof(T) == 4;
  static constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;

  HWY_INLINE explicit Exponential(V x) {
    const hn::DFromV<V> d;
    // Adding this number rounds to an integer, and leaves that integer in the low bits.
    const V shifter = hn::Set(d, kIsFloat ? 0x1.8p23 : 0x1.8p52);
    const V shifted = hn::MulAdd(x, hn::Set(d, std::numbers::log2e_v<T>), shifter);
    whole = hn::Sub(shifted, shifter);
    n = hn::Sub(hn::BitCast(Integers(), shifted), hn::BitCast(Integers(), shifter));
    // The first part of ln 2 has so few bits that its product with n is exact.
    constexpr double kHigh = kIsFloat ? 0x1.63p-1 : 0x1.62e42feep-1;
    constexpr double kLow = kIsFloat ? std::numbers::ln2 - kHigh : 0x1.a39ef35793c76p-33;
    const V r = hn::NegMulAdd(whole, hn::Set(d, kLow), hn::NegMulAdd(whole, hn::Set(d, kHigh), x));
    rest = hn::MulAdd(hn::Mul(r, r), Series<2>(r, 0.5), r);
  }

  // The terms of Taylor's series from r^kDegree on, divided by that power. Those that it leaves out
  // are below the rounding error, since |r| <= ln(2) / 2.
  template <int kDegree>
  static HWY_INLINE V Series(V r, double coefficient) {
    const V own = hn::Set(hn::DFromV<V>(), static_cast<T>(coefficient));
    if constexpr (kDegree < (kIsFloat ? 7 : 13)) {
      return hn::MulAdd(Series<kDegree + 1>(r, coefficient / (kDegree + 1)), r, own);
    }
    return own;
  }

  static HWY_INLINE V TwoToThe(hn::Vec<Integers> power) {
    const auto bias = hn::Set(Integers(), std::numeric_limits<T>::max_exponent - 1);
    return hn::BitCast(hn::DFromV<V>(), hn::ShiftLeft<kFractionBits>(hn::Add(power, bias)));
  }

  hn::Vec<Integers> n;
  V whole;  // The same as a float.
  V rest;
};

// Returns e^x for any x. AVX-512 scales by any power of two in one instruction. Elsewhere the power
// comes in two factors, so that the product can be subnormal or infinite.
template <class V>
HWY_INLINE V Exp(V x) {
  using Parts = Exponential<V>;
  const hn::DFromV<V> d;
  const V limit = hn::Set(d, Parts::kIsFloat ? 105 : 746);
  const Parts parts(Bound(x, hn::Neg(limit), limit));
  if constexpr (HWY_TARGET == HWY_AVX3) {
    return hn::MulByFloorPow2(hn::Add(parts.rest, hn::Set(d, 1)), parts.whole);
  }
  const auto half = hn::ShiftRight<1>(parts.n);
  const V first = Parts::TwoToThe(half);
  return hn::Mul(hn::MulAdd(parts.rest, first, first), Parts::TwoToThe(hn::Sub(parts.n, half)));
}

// Returns e^x - 1 for any x. It doubles the result last, since 2^n alone may be infinite.
template <class V>
HWY_INLINE V Expm1(V x) {
  using Parts = Exponential<V>;
  const hn::DFromV<V> d;
  const Parts parts(Bound(x, hn::Set(d, -40), hn::Set(d, Parts::kIsFloat ? 89 : 710)));
  const V scale = Parts::TwoToThe(hn::Sub(parts.n, hn::Set(typename Parts::Integers(), 1)));
  const V half = hn::MulAdd(parts.rest, scale, hn::Sub(scale, hn::Set(d, 0.5)));
  return hn::CopySign(hn::Add(half, half), x);
}

// With g = e^(2|x|) - 1, tanh |x| is g / (g + 2). That is 1 from |x| = 20 on.
template <class V>
HWY_INLINE V Tanh(V x) {
  using Parts = Exponential<V>;
  const hn::DFromV<V> d;
  const Parts parts(AtMost(hn::Abs(hn::Add(x, x)), hn::Set(d, 40)));
  const V scale = Parts::TwoToThe(parts.n);
  const V grown = hn::MulAdd(parts.rest, scale, hn::Sub(scale, hn::Set(d, 1)));
  return hn::CopySignToAbs(hn::Div(grown, hn::Add(grown, hn::Set(d, 2))), x);
}

// Scaling by 2^kLift lifts the smallest subnormal float into the normal range. If a dividend and
// its divisor are both scaled like that, their quotient can be subnormal, and is rounded only once.
inline constexpr int kLift = 27;

// Returns 2^(x + kScale), with a relative error below 2e-7. That exponent must be from -125 to 128.
template <int kScale = 0>
HWY_INLINE Vector Exp2InRange(Vector x) {
  // Adding 1.5 * 2^23 rounds x to an integer, and leaves that integer in the low bits. The 127 adds
  // the bias of a float's exponent, so a shift then turns those bits into a power of two.
  const Vector shifter = Splat(0x1.8p23F + 127 + kScale);
  const Vector shifted = hn::Add(x, shifter);
  const Vector fraction = hn::Sub(x, hn::Sub(shifted, shifter));
  const Vector whole = hn::BitCast(
      Floats(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted)));
  return hn::Mul(whole, Polynomial(fraction, 1, 0.693147004F, 0.240222424F, 0.0555073358F,
                                   0.00967151299F, 0.00132647238F));
}

// The same for any x <= 0. Subnormal results are flushed to zero, because later multiplications by
// them would be slow.
template <int kScale = 0>
HWY_INLINE Vector Exp2NotAboveOne(Vector x) {
  return hn::IfThenZeroElse(hn::Lt(x, Splat(-125 - kScale)), Exp2InRange<kScale>(x));
}

template <int kScale = 0>
HWY_INLINE Vector ExpNotAboveOne(Vector x) {
  return Exp2NotAboveOne<kScale>(hn::Mul(x, Splat(std::numbers::log2e_v<float>)));
}

// With kScale = kLift, very negative inputs give subnormal results instead of zero.
template <int kScale = 0>
HWY_INLINE Vector Sigmoid(Vector x) {
  const Vector small = ExpNotAboveOne<kScale>(hn::Neg(hn::Abs(x)));
  const Vector one = Splat(1 << kScale);
  return hn::Div(hn::IfThenElse(hn::Lt(x, Splat(0)), small, one), hn::Add(one, small));
}

// Returns x / (1 + 2^exponent), which is x times a sigmoid.
HWY_INLINE Vector Gated(Vector x, Vector exponent) {
  return hn::Div(x, hn::Add(Splat(1), Exp2InRange(Bound(exponent, Splat(-64), Splat(128)))));
}

// Beyond this argument, NormalTail is zero in float32.
inline constexpr float kTailEnd = 12;

// Returns P(N > x) of a standard normal N, for 0 <= x <= kTailEnd, within 1e-7. The logarithm of
// the tail is nearly a parabola, so the polynomial fits the logarithm, on [0, 6]. That needs no
// division, and keeps small results accurate.
HWY_INLINE Vector NormalTail(Vector x) {
  return Exp2NotAboveOne(Polynomial(x, -0.999999821F, -1.15111625F, -0.459113568F, -0.0527910888F,
                                    0.00749302935F, -0.000461895426F, -5.54369035e-05F,
                                    1.29861064e-05F, -7.42788586e-07F));
}

HWY_INLINE Vector Gelu(Vector x) {
  const Vector tail = NormalTail(AtMost(hn::Abs(x), Splat(kTailEnd)));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, Splat(0)), tail, hn::Sub(Splat(1), tail)));
}

HWY_INLINE Vector Erf(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector tail =
      NormalTail(AtMost(hn::Mul(size, Splat(std::numbers::sqrt2_v<float>)), Splat(kTailEnd)));
  // Near zero, 1 - 2 * tail would lose its digits to cancellation, so a series is used there.
  const Vector series = Polynomial(hn::Mul(x, x), 1.12837911F, -0.3761262F, 0.112833932F,
                                   -0.0268354341F, 0.00511598168F, -0.000676109572F);
  return hn::IfThenElse(hn::Lt(size, Splat(0.75F)), hn::Mul(x, series),
                        hn::CopySignToAbs(hn::NegMulAdd(Splat(2), tail, Splat(1)), x));
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
