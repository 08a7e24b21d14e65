// The discrete Fourier transform of any length, in O(n log n).

#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

namespace tenon::cpu {

class Fourier {
 public:
  using Complex = std::complex<double>;

  explicit Fourier(int64_t length);

  int64_t length() const { return length_; }
  // The number of elements that Transform needs in its buffer.
  int64_t buffer_size() const { return 2 * size_; }
  // Replaces the first length() elements of `buffer` with their forward transform.
  void Transform(std::span<Complex> buffer) const;

 private:
  void TransformSmooth(Complex* data, Complex* spare) const;

  int64_t length_;
  int64_t size_;  // The size of the FFT, which has no prime factor above 5.
  std::vector<Complex> roots_;
  // If the length has a larger prime factor, Bluestein's algorithm turns the transform into a
  // convolution with a chirp, and computes that with FFTs of a larger size.
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
};

}  // namespace tenon::cpu
