#include "providers/cpu/elementwise/math_functions.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "providers/cpu/common/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/elementwise/math_functions_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "hwy/contrib/math/math-inl.h"
#include "providers/cpu/common/transcendental-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <Math kFunction, class D, class V>
HWY_INLINE V Evaluate(D d, V x, const V (&parameters)[3]) {
  using enum Math;
  const V zero = hn::Zero(d);
  const V one = hn::Set(d, 1);
  const V half = hn::Set(d, 0.5);
  [[maybe_unused]] const auto keep_zero = [&](V y) TENON_INLINE_LAMBDA {
    return hn::IfThenElse(hn::Eq(x, zero), x, y);  // Highway loses the sign of -0.
  };
  if constexpr (kFunction == kAcos) return hn::Acos(d, x);
  if constexpr (kFunction == kAcosh) return hn::Acosh(d, x);
  if constexpr (kFunction == kAsin) return hn::Asin(d, x);
  if constexpr (kFunction == kAsinh) return hn::Asinh(d, x);
  if constexpr (kFunction == kAtan) return hn::Atan(d, x);
  if constexpr (kFunction == kAtanh) return hn::Atanh(d, x);
  if constexpr (kFunction == kCos) return hn::Cos(d, x);
  if constexpr (kFunction == kExp) return Exp(x);
  if constexpr (kFunction == kExpm1) return Expm1(x);
  if constexpr (kFunction == kLog) return hn::Log(d, x);
  if constexpr (kFunction == kLog1p) return hn::Log1p(d, x);
  if constexpr (kFunction == kSin) return keep_zero(hn::Sin(d, x));
  if constexpr (kFunction == kTan) return keep_zero(hn::Div(hn::Sin(d, x), hn::Cos(d, x)));
  if constexpr (kFunction == kTanh) return Tanh(x);
  if constexpr (kFunction == kCosh) {
    const V grown = Exp(hn::Abs(x));
    return hn::MulAdd(grown, half, hn::Div(half, grown));
  }
  if constexpr (kFunction == kSinh) {
    const V grown = Expm1(hn::Abs(x));
    return hn::CopySign(hn::Mul(half, hn::Add(grown, hn::Div(grown, hn::Add(grown, one)))), x);
  }
  if constexpr (kFunction == kElu) {
    const V negative = hn::Mul(parameters[1], Expm1(hn::Mul(parameters[2], x)));
    return hn::IfThenElse(hn::Gt(x, zero), hn::Mul(parameters[0], x), negative);
  }
  if constexpr (kFunction == kMish) {
    // With n = e^x (e^x + 2), tanh(softplus(x)) is n / (n + 2). That is 1 from x = 20 on.
    const V grown = Exp(AtMost(x, hn::Set(d, 20)));
    const V n = hn::Mul(grown, hn::Add(grown, hn::Set(d, 2)));
    return hn::Mul(x, hn::Div(n, hn::Add(n, hn::Set(d, 2))));
  }
  if constexpr (kFunction == kSigmoid) {
    const V small = Exp(hn::Neg(hn::Abs(x)));
    return hn::Div(hn::IfThenElse(hn::Lt(x, zero), small, one), hn::Add(one, small));
  }
  if constexpr (kFunction == kSoftplus) {
    return hn::Add(AtLeast(x, zero), hn::Log1p(d, Exp(hn::Neg(hn::Abs(x)))));
  }
}

// The arguments that the vector code takes, and the function for all others. If that is null, the
// vector code takes everything.
template <class T>
struct Domain {
  T low = 0;
  T high = 0;
  T (*other)(T) = nullptr;
};

template <class T>
constexpr Domain<T> DomainOf(Math function) {
  using enum Math;
  using Limits = std::numeric_limits<T>;
  constexpr T kLargest = Limits::max();
  constexpr T kBelowOne = 1 - Limits::epsilon();
  constexpr T kTurns = 39000;  // Highway's reduction of an angle is accurate up to here.
  constexpr T kGrowth = sizeof(T) == 4 ? 88 : 709;  // The exponential is finite up to here.
  switch (function) {
    case kAcos:
      return {-1, 1, [](T x) { return std::acos(x); }};
    case kAcosh:
      return {1, kLargest, [](T x) { return std::acosh(x); }};
    case kAsin:
      return {-1, 1, [](T x) { return std::asin(x); }};
    case kAsinh:
      return {-kLargest, kLargest, [](T x) { return std::asinh(x); }};
    case kAtan:
      return {-kLargest, kLargest, [](T x) { return std::atan(x); }};
    case kAtanh:
      return {-kBelowOne, kBelowOne, [](T x) { return std::atanh(x); }};
    case kCos:
      return {-kTurns, kTurns, [](T x) { return std::cos(x); }};
    case kCosh:
      return {-kGrowth, kGrowth, [](T x) { return std::cosh(x); }};
    case kLog:
      return {Limits::min(), kLargest, [](T x) { return std::log(x); }};
    case kLog1p:
      return {-kBelowOne, kLargest, [](T x) { return std::log1p(x); }};
    case kMish:  // This is x e^x down there, and no factor may be subnormal.
      return {2 - kGrowth, kLargest,
              [](T x) { return x > 0 ? x : x * std::exp(x / 2) * std::exp(x / 2); }};
    case kSin:
      return {-kTurns, kTurns, [](T x) { return std::sin(x); }};
    case kSinh:
      return {-kGrowth, kGrowth, [](T x) { return std::sinh(x); }};
    case kTan:
      return {-kTurns, kTurns, [](T x) { return std::tan(x); }};
    default:
      return {};
  }
}

// Replaces the results of the arguments that are outside the domain.
template <class T, class V>
HWY_NOINLINE V Corrected(Domain<T> domain, V x, V y) {
  const hn::ScalableTag<T> d;
  HWY_ALIGN T arguments[hn::MaxLanes(d)];
  HWY_ALIGN T results[hn::MaxLanes(d)];
  hn::Store(x, d, arguments);
  hn::Store(y, d, results);
  for (size_t i = 0; i < hn::MaxLanes(d); ++i) {
    const bool is_inside = arguments[i] >= domain.low && arguments[i] <= domain.high;
    if (!is_inside) results[i] = domain.other(arguments[i]);
  }
  return hn::Load(d, results);
}

// The end of the row goes through the same copy of the function's code as the whole vectors.
template <Math kFunction, class T>
void MathRow(const Row& given) {
  const Row row = given;  // The stores below cannot alias a local copy.
  const hn::ScalableTag<T> d;
  constexpr int64_t kCount = hn::MaxLanes(d);
  constexpr Domain<T> kDomain = DomainOf<T>(kFunction);
  hn::Vec<decltype(d)> parameters[3] = {};
  for (size_t i = 0; kFunction == Math::kElu && i < 3; ++i) {
    parameters[i] = hn::Set(d, *row.at<T>(i + 2));
  }
  for (int64_t i = 0; i < row.count; i += kCount) {
    const auto left = static_cast<size_t>(row.count - i);
    const T* input = row.at<T>(1) + i;
    PrefetchStream(input);
    PrefetchStream(row.at<T>(0) + i);
    const auto x = HWY_LIKELY(left >= kCount) ? hn::LoadU(d, input)
                                              : hn::LoadNOr(hn::Set(d, *input), d, input, left);
    auto y = Evaluate<kFunction>(d, x, parameters);
    if constexpr (kDomain.high != 0) {
      const auto inside =
          hn::And(hn::Ge(x, hn::Set(d, kDomain.low)), hn::Le(x, hn::Set(d, kDomain.high)));
      if (HWY_UNLIKELY(!hn::AllTrue(d, inside))) y = Corrected(kDomain, x, y);
    }
    if (HWY_UNLIKELY(left < kCount)) return hn::StoreN(y, d, row.at<T>(0) + i, left);
    hn::StoreU(y, d, row.at<T>(0) + i);
  }
}

// A macro such as TENON_DISPATCH cannot take a template's name with two arguments.
template <Math kFunction>
void FloatRow(const Row& row) {
  MathRow<kFunction, float>(row);
}
template <Math kFunction>
void DoubleRow(const Row& row) {
  MathRow<kFunction, double>(row);
}

// Computes exp(y log |x|) in float64, which has more than enough digits for a float32 result.
void PowerRow(const Row& given) {
  const Row row = given;
  const hn::ScalableTag<double> d;
  const hn::Rebind<float, decltype(d)> floats;
  constexpr int64_t kCount = hn::MaxLanes(d);
  for (int64_t i = 0; i < row.count; i += kCount) {
    const auto left = static_cast<size_t>(std::min(kCount, row.count - i));
    const auto load = [&](size_t operand) TENON_INLINE_LAMBDA {
      const float* data = row.at<float>(operand);
      return hn::PromoteTo(
          d, row.steps[operand] == 0 ? hn::Set(floats, *data) : hn::LoadN(floats, data + i, left));
    };
    const auto x = load(1);
    const auto y = load(2);
    const auto is_whole = [](auto number)
                              TENON_INLINE_LAMBDA { return hn::Eq(hn::Floor(number), number); };
    const auto zero = hn::Zero(d);
    const auto one = hn::Set(d, 1);
    const auto size = hn::Abs(x);
    auto logarithm = hn::IfThenElse(hn::IsFinite(x), hn::Log(d, size), size);
    logarithm = hn::IfThenElse(hn::Eq(x, zero), hn::Neg(hn::Inf(d)), logarithm);
    auto result = Exp(hn::Mul(y, logarithm));
    // The rest is what the C standard says of pow.
    result = hn::IfThenElse(hn::Eq(size, one), hn::IfThenElse(hn::IsNaN(y), y, one), result);
    const auto is_odd = hn::AndNot(is_whole(hn::Mul(y, hn::Set(d, 0.5))), is_whole(y));
    result = hn::IfThenElse(is_odd, hn::CopySign(result, x), result);
    const auto is_negative = hn::And(hn::Lt(x, zero), hn::IsFinite(x));
    result = hn::IfThenElse(hn::AndNot(is_whole(y), is_negative), hn::NaN(d), result);
    result = hn::IfThenElse(hn::Or(hn::Eq(x, one), hn::Eq(y, zero)), one, result);
    hn::StoreN(hn::DemoteTo(floats, result), floats, row.at<float>(0) + i, left);
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

template <Math kFunction, class T>
RowFunction MathFunction(Isa isa) {
  if constexpr (std::is_same_v<T, float>) return TENON_DISPATCH(isa, FloatRow<kFunction>);
  return TENON_DISPATCH(isa, DoubleRow<kFunction>);
}

RowFunction FloatPower(Isa isa) { return TENON_DISPATCH(isa, PowerRow); }

#define TENON_INSTANTIATE(name)                                 \
  template RowFunction MathFunction<Math::k##name, float>(Isa); \
  template RowFunction MathFunction<Math::k##name, double>(Isa);
TENON_MATH_FUNCTIONS(TENON_INSTANTIATE)
#undef TENON_INSTANTIATE

}  // namespace tenon::cpu
#endif
