#include "providers/cpu/signal/butterflies.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/signal/butterflies_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using Wide = hn::ScalableTag<double>;
using Single = hn::CappedTag<double, 1>;

// A complex number in each lane.
template <class D>
struct Numbers {
  static HWY_INLINE Numbers Load(SplitComplex data, int64_t index) {
    return {hn::LoadU(D(), data.real + index), hn::LoadU(D(), data.imaginary + index)};
  }
  static HWY_INLINE Numbers All(Complex value) {
    return {hn::Set(D(), value.real()), hn::Set(D(), value.imag())};
  }
  HWY_INLINE void Store(SplitComplex data, int64_t index) const {
    hn::StoreU(real, D(), data.real + index);
    hn::StoreU(imaginary, D(), data.imaginary + index);
  }

  HWY_INLINE Numbers operator+(const Numbers& b) const {
    return {hn::Add(real, b.real), hn::Add(imaginary, b.imaginary)};
  }
  HWY_INLINE Numbers operator-(const Numbers& b) const {
    return {hn::Sub(real, b.real), hn::Sub(imaginary, b.imaginary)};
  }
  HWY_INLINE Numbers operator*(const Numbers& b) const {
    return {hn::NegMulAdd(imaginary, b.imaginary, hn::Mul(real, b.real)),
            hn::MulAdd(imaginary, b.real, hn::Mul(real, b.imaginary))};
  }
  HWY_INLINE Numbers Scaled(hn::Vec<D> factor) const {
    return {hn::Mul(real, factor), hn::Mul(imaginary, factor)};
  }
  HWY_INLINE Numbers PlusScaled(const Numbers& b, hn::Vec<D> factor) const {
    return {hn::MulAdd(b.real, factor, real), hn::MulAdd(b.imaginary, factor, imaginary)};
  }
  // These return this + i b and this - i b.
  HWY_INLINE Numbers PlusTurned(const Numbers& b) const {
    return {hn::Sub(real, b.imaginary), hn::Add(imaginary, b.real)};
  }
  HWY_INLINE Numbers MinusTurned(const Numbers& b) const {
    return {hn::Add(real, b.imaginary), hn::Sub(imaginary, b.real)};
  }

  hn::Vec<D> real;
  hn::Vec<D> imaginary;
};

// Calls `body(offset)` for vectors that cover `count` lanes. The last may overlap the one before
// it.
template <class D, class Body>
HWY_INLINE void CoverLanes(int64_t count, const Body& body) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  for (int64_t next = 0; next < count; next += kWidth) body(std::min(next, count - kWidth));
}

// Transforms kRadix numbers in place. `units` has the roots of that size.
template <class D, int kRadix>
HWY_INLINE void Butterfly(Numbers<D> (&x)[kRadix], const Numbers<D> (&units)[kRadix]) {
  if constexpr (kRadix == 2) {
    const Numbers<D> sum = x[0] + x[1];
    x[1] = x[0] - x[1];
    x[0] = sum;
  } else if constexpr (kRadix == 4) {
    const Numbers<D> sums[] = {x[0] + x[2], x[1] + x[3]};
    const Numbers<D> differences[] = {x[0] - x[2], x[1] - x[3]};
    x[0] = sums[0] + sums[1];
    x[1] = differences[0].MinusTurned(differences[1]);
    x[2] = sums[0] - sums[1];
    x[3] = differences[0].PlusTurned(differences[1]);
  } else {
    // The inputs j and -j meet conjugate roots, and so do the outputs k and -k.
    constexpr int kPairs = kRadix / 2;
    const Numbers<D> first = x[0];
    Numbers<D> sums[kPairs];
    Numbers<D> differences[kPairs];
    TENON_UNROLL
    for (int j = 0; j < kPairs; ++j) {
      sums[j] = x[j + 1] + x[kRadix - 1 - j];
      differences[j] = x[j + 1] - x[kRadix - 1 - j];
      x[0] = x[0] + sums[j];
    }
    TENON_UNROLL
    for (int k = 1; k <= kPairs; ++k) {
      Numbers<D> even = first.PlusScaled(sums[0], units[k].real);
      Numbers<D> odd = differences[0].Scaled(units[k].imaginary);
      TENON_UNROLL
      for (int j = 1; j < kPairs; ++j) {
        even = even.PlusScaled(sums[j], units[(j + 1) * k % kRadix].real);
        odd = odd.PlusScaled(differences[j], units[(j + 1) * k % kRadix].imaginary);
      }
      x[k] = even.PlusTurned(odd);
      x[kRadix - k] = even.MinusTurned(odd);
    }
  }
}

template <class D, int kRadix>
HWY_NOINLINE void SplitBy(std::span<const Complex> roots, int64_t stride, int64_t lanes,
                          SplitComplex input, SplitComplex output) {
  const int64_t part = std::ssize(roots) / kRadix;
  const int64_t run = stride * lanes;
  Numbers<D> units[kRadix];
  TENON_UNROLL
  for (int k = 0; k < kRadix; ++k) units[k] = Numbers<D>::All(roots[k * part]);
  for (int64_t first = 0; first < part; first += stride) {
    Numbers<D> twiddles[kRadix];
    TENON_UNROLL
    for (int k = 1; k < kRadix; ++k) twiddles[k] = Numbers<D>::All(roots[first * k]);
    CoverLanes<D>(run, [&](int64_t q) TENON_INLINE_LAMBDA {
      Numbers<D> x[kRadix];
      TENON_UNROLL
      for (int j = 0; j < kRadix; ++j) {
        x[j] = Numbers<D>::Load(input, (first + j * part) * lanes + q);
      }
      Butterfly(x, units);
      TENON_UNROLL
      for (int k = 0; k < kRadix; ++k) {
        (k == 0 ? x[k] : x[k] * twiddles[k]).Store(output, kRadix * first * lanes + k * run + q);
      }
    });
  }
}

template <class D>
void SplitByAny(int64_t radix, std::span<const Complex> roots, int64_t stride, int64_t lanes,
                SplitComplex input, SplitComplex output) {
  (radix == 4   ? SplitBy<D, 4>
   : radix == 2 ? SplitBy<D, 2>
   : radix == 3 ? SplitBy<D, 3>
   : radix == 5 ? SplitBy<D, 5>
                : SplitBy<D, 7>)(roots, stride, lanes, input, output);
}

bool FillsVector(int64_t count) { return count >= static_cast<int64_t>(hn::MaxLanes(Wide())); }

void Split(int64_t radix, std::span<const Complex> roots, int64_t stride, int64_t lanes,
           SplitComplex input, SplitComplex output) {
  (FillsVector(stride * lanes) ? SplitByAny<Wide> : SplitByAny<Single>)(radix, roots, stride, lanes,
                                                                        input, output);
}

template <class D>
void MultiplyWith(std::span<const Complex> factors, int64_t lanes, SplitComplex input,
                  SplitComplex output) {
  for (int64_t i = 0; i < std::ssize(factors); ++i) {
    CoverLanes<D>(lanes, [&](int64_t q) TENON_INLINE_LAMBDA {
      (Numbers<D>::Load(input, i * lanes + q) * Numbers<D>::All(factors[i]))
          .Store(output, i * lanes + q);
    });
  }
}

void Multiply(std::span<const Complex> factors, int64_t lanes, SplitComplex input,
              SplitComplex output) {
  (FillsVector(lanes) ? MultiplyWith<Wide> : MultiplyWith<Single>)(factors, lanes, input, output);
}

// The even samples give the part of the input that equals its mirrored conjugate, and the odd ones
// the rest.
template <class D>
void UnpackWith(std::span<const Complex> roots, int64_t lanes, SplitComplex input,
                SplitComplex output) {
  const int64_t size = std::ssize(roots) - 1;
  const auto half = hn::Set(D(), 0.5);
  for (int64_t k = 0; k <= size; ++k) {
    CoverLanes<D>(lanes, [&](int64_t q) TENON_INLINE_LAMBDA {
      const auto own = Numbers<D>::Load(input, (k < size ? k : 0) * lanes + q).Scaled(half);
      auto mirrored = Numbers<D>::Load(input, (k > 0 ? size - k : 0) * lanes + q).Scaled(half);
      mirrored.imaginary = hn::Neg(mirrored.imaginary);
      (own + mirrored)
          .MinusTurned((own - mirrored) * Numbers<D>::All(roots[k]))
          .Store(output, k * lanes + q);
    });
  }
}

void Unpack(std::span<const Complex> roots, int64_t lanes, SplitComplex input,
            SplitComplex output) {
  (FillsVector(lanes) ? UnpackWith<Wide> : UnpackWith<Single>)(roots, lanes, input, output);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void FourierPass(Isa isa, int64_t radix, std::span<const Complex> roots, int64_t stride,
                 int64_t lanes, SplitComplex input, SplitComplex output) {
  TENON_DISPATCH(isa, Split)(radix, roots, stride, lanes, input, output);
}

void MultiplySignals(Isa isa, std::span<const Complex> factors, int64_t lanes, SplitComplex input,
                     SplitComplex output) {
  TENON_DISPATCH(isa, Multiply)(factors, lanes, input, output);
}

void UnpackRealSpectra(Isa isa, std::span<const Complex> roots, int64_t lanes, SplitComplex input,
                       SplitComplex output) {
  TENON_DISPATCH(isa, Unpack)(roots, lanes, input, output);
}

}  // namespace tenon::cpu
#endif
