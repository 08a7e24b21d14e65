#include "providers/cpu/signal/fourier.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <utility>

namespace tenon::cpu {
namespace {

using Complex = Fourier::Complex;

// Multiplies without operator*, whose handling of infinities costs a library call.
Complex Times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// Returns exp(-2 pi i step / steps). Quarter turns are exact, so that sums cancel where they
// should.
Complex Root(int64_t step, int64_t steps) {
  constexpr Complex kQuarters[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  const double rest = static_cast<double>(4 * step % steps) / static_cast<double>(steps);
  return Times(kQuarters[4 * step / steps], std::polar(1.0, -std::numbers::pi / 2 * rest));
}

bool IsSmooth(int64_t length) {
  for (const int64_t prime : {2, 3, 5}) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

// One pass of Stockham's FFT. It splits each of `stride` interleaved transforms into kRadix shorter
// ones.
template <int64_t kRadix>
void Pass(std::span<const Complex> roots, int64_t stride, const Complex* input, Complex* output) {
  const int64_t part = std::ssize(roots) / kRadix;
  for (int64_t first = 0; first < part; first += stride) {
    for (int64_t k = 0; k < kRadix; ++k) {
      const Complex twiddle = roots[first * k];
      for (int64_t q = 0; q < stride; ++q) {
        Complex sum = input[first + q];
        for (int64_t j = 1; j < kRadix; ++j) {
          sum += Times(input[first + q + j * part], roots[j * k % kRadix * part]);
        }
        output[kRadix * first + k * stride + q] = Times(sum, twiddle);
      }
    }
  }
}

}  // namespace

Fourier::Fourier(int64_t length)
    : length_(length),
      size_(IsSmooth(length) ? length : static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length))) {
  for (int64_t i = 0; i < size_; ++i) roots_.push_back(Root(i, size_));
  if (size_ == length_) return;
  chirp_spectrum_.resize(buffer_size());
  for (int64_t i = 0; i < length; ++i) {
    chirp_.push_back(Root(i * i % (2 * length), 2 * length));
    chirp_spectrum_[i] = chirp_spectrum_[(size_ - i) % size_] =
        std::conj(chirp_[i]) / static_cast<double>(size_);
  }
  TransformSmooth(chirp_spectrum_.data(), chirp_spectrum_.data() + size_);
}

void Fourier::TransformSmooth(Complex* data, Complex* spare) const {
  Complex* result = data;
  for (int64_t stride = 1; stride < size_; std::swap(data, spare)) {
    const int64_t left = size_ / stride;
    const int64_t radix = left % 2 == 0 ? 2 : left % 3 == 0 ? 3 : 5;
    (radix == 2 ? Pass<2> : radix == 3 ? Pass<3> : Pass<5>)(roots_, stride, data, spare);
    stride *= radix;
  }
  if (data != result) std::copy_n(data, size_, result);
}

void Fourier::Transform(std::span<Complex> buffer) const {
  Complex* data = buffer.data();
  if (chirp_.empty()) return TransformSmooth(data, data + size_);
  for (int64_t i = 0; i < size_; ++i) data[i] = i < length_ ? Times(data[i], chirp_[i]) : 0;
  TransformSmooth(data, data + size_);
  // The inverse transform is the forward one between two conjugations.
  for (int64_t i = 0; i < size_; ++i) data[i] = std::conj(Times(data[i], chirp_spectrum_[i]));
  TransformSmooth(data, data + size_);
  for (int64_t i = 0; i < length_; ++i) data[i] = Times(std::conj(data[i]), chirp_[i]);
}

}  // namespace tenon::cpu
