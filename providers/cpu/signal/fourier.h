// The discrete Fourier transform of any length, in O(n log n). It computes in float64 for every
// type, so that a quiet frequency beside a loud one keeps its digits.

#pragma once

#include <cstdint>
#include <vector>

#include "providers/cpu/signal/butterflies.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

class Fourier {
 public:
  // The memory of one thread, for `lanes` interleaved signals. Each step reads `data` and writes
  // `spare`, and then the two change places.
  struct Buffers {
    int64_t lanes;
    SplitComplex data;
    SplitComplex spare;
  };

  // If `packs_reals`, the length must be even. Each input number then holds two consecutive samples
  // of a real signal, and the result has only the first length / 2 + 1 elements.
  Fourier(const Context& context, int64_t length, bool packs_reals);

  // The number of complex inputs.
  int64_t inputs() const { return inputs_; }
  // The number of bytes that Buffers take for each lane.
  int64_t bytes_in_lane() const { return 4 * (size_ + 1) * int64_t{sizeof(double)}; }
  Buffers MakeBuffers(const Context& context, int64_t lanes) const;
  // Replaces the inputs in `buffers.data` with their forward transform.
  void Transform(Buffers& buffers) const;

 private:
  void TransformSmooth(Buffers& buffers) const;
  void Multiply(const std::vector<Complex>& factors, Buffers& buffers) const;

  Isa isa_;
  int64_t inputs_;
  int64_t size_;  // The size of the FFT, whose factors are all among kRadices.
  std::vector<Complex> roots_;
  std::vector<Complex> real_roots_;  // For UnpackRealSpectra.
  // If the length has another factor, Bluestein's algorithm turns the transform into a convolution
  // with a chirp, and computes that with FFTs of a larger size.
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
};

}  // namespace tenon::cpu
