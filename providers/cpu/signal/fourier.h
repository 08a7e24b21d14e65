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
  // How many elements Transform needs.
  int64_t room() const { return 2 * size_; }
  // Replaces the first length() elements with their forward transform.
  void Transform(std::span<Complex> room) const;

 private:
  void TransformSmooth(Complex* data, Complex* spare) const;

  int64_t length_;
  int64_t size_;  // Has no prime factor above 5.
  std::vector<Complex> roots_;
  // For other lengths, Bluestein's algorithm convolves with a chirp, at a larger size.
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
};

}  // namespace tenon::cpu
