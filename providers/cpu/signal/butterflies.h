// The vector code of the Fourier transform. It works on `lanes` signals at once, which are
// interleaved: element i of signal l has the index i * lanes + l. So vectors run across the
// signals, and need no shuffles.

#pragma once

#include <complex>
#include <cstdint>
#include <span>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

using Complex = std::complex<double>;

// Complex numbers whose real and imaginary parts lie in separate arrays.
struct SplitComplex {
  // The forward transform of swapped numbers is their swapped inverse transform.
  SplitComplex swapped() const { return {imaginary, real}; }

  double* real;
  double* imaginary;
};

// The factors that a pass can split off, in the order in which they are tried.
inline constexpr int64_t kRadices[] = {4, 2, 3, 5, 7};

// One pass of Stockham's FFT of size n, where roots[i] is exp(-2 pi i / n). It splits each of
// `stride` interleaved transforms into `radix` shorter ones.
void FourierPass(Isa isa, int64_t radix, std::span<const Complex> roots, int64_t stride,
                 int64_t lanes, SplitComplex input, SplitComplex output);

// Multiplies element i of each signal by factors[i].
void MultiplySignals(Isa isa, std::span<const Complex> factors, int64_t lanes, SplitComplex input,
                     SplitComplex output);

// `input` is the transform of m numbers that each hold two consecutive samples of a real signal.
// This writes the first m + 1 elements of the signal's own transform. `roots` has the first m + 1
// roots of size 2 m.
void UnpackRealSpectra(Isa isa, std::span<const Complex> roots, int64_t lanes, SplitComplex input,
                       SplitComplex output);

}  // namespace tenon::cpu
