#include "providers/cpu/signal/fourier.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <utility>

namespace tenon::cpu {
namespace {

// Returns exp(-2 pi i step / steps). Quarter turns are exact, so that sums cancel where they
// should.
Complex Root(int64_t step, int64_t steps) {
  const double rest = static_cast<double>(4 * step % steps) / static_cast<double>(steps);
  Complex root = std::polar(1.0, -std::numbers::pi / 2 * rest);
  for (int64_t turns = 4 * step / steps; turns > 0; --turns) root = {root.imag(), -root.real()};
  return root;
}

// Returns the first `count` roots of this size. Most of them mirror an earlier one.
std::vector<Complex> Roots(int64_t count, int64_t size) {
  std::vector<Complex> roots(count);
  for (int64_t i = 0; i < count; ++i) {
    if (2 * i > size) {
      roots[i] = std::conj(roots[size - i]);
    } else if (size % 2 == 0 && 4 * i > size) {
      roots[i] = -std::conj(roots[size / 2 - i]);
    } else if (size % 4 == 0 && 8 * i > size) {
      roots[i] = {-roots[size / 4 - i].imag(), -roots[size / 4 - i].real()};
    } else {
      roots[i] = Root(i, size);
    }
  }
  return roots;
}

// Returns `length` if it is a product of kRadices, and otherwise a size for Bluestein's algorithm.
int64_t SizeOfFft(int64_t length) {
  int64_t rest = length;
  for (const int64_t radix : kRadices) {
    while (rest % radix == 0) rest /= radix;
  }
  if (rest == 1) return length;
  const auto power = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length));
  for (const int64_t eighths : {5, 6}) {
    if (power / 8 * eighths >= 2 * length) return power / 8 * eighths;
  }
  return power;
}

}  // namespace

Fourier::Fourier(const Context& context, int64_t length, bool packs_reals)
    : isa_(IsaOf(context)),
      inputs_(packs_reals ? length / 2 : length),
      size_(SizeOfFft(inputs_)),
      roots_(Roots(size_, size_)) {
  if (packs_reals) real_roots_ = Roots(inputs_ + 1, length);
  if (size_ == inputs_) return;
  Buffers buffers = MakeBuffers(context, 1);
  std::fill_n(buffers.data.real, size_, 0);
  std::fill_n(buffers.data.imaginary, size_, 0);
  for (int64_t i = 0; i < inputs_; ++i) {
    chirp_.push_back(Root(i * i % (2 * inputs_), 2 * inputs_));
    for (const int64_t at : {i, (size_ - i) % size_}) {
      buffers.data.real[at] = chirp_[i].real() / static_cast<double>(size_);
      buffers.data.imaginary[at] = -chirp_[i].imag() / static_cast<double>(size_);
    }
  }
  TransformSmooth(buffers);
  for (int64_t i = 0; i < size_; ++i) {
    chirp_spectrum_.emplace_back(buffers.data.real[i], buffers.data.imaginary[i]);
  }
}

// The arrays start in different sets of the cache, since a pass strides through all of them by a
// power of two.
Fourier::Buffers Fourier::MakeBuffers(const Context& context, int64_t lanes) const {
  constexpr int64_t kPage = 512;
  const int64_t stride = CeilDiv((size_ + 1) * lanes, kPage) * kPage + kPage / 4 + 8;
  auto* memory = context.Scratch<double>(4 * stride);
  return {lanes, {memory, memory + stride}, {memory + 2 * stride, memory + 3 * stride}};
}

void Fourier::TransformSmooth(Buffers& buffers) const {
  int64_t stride = 1;
  for (const int64_t radix : kRadices) {
    for (; size_ / stride % radix == 0; stride *= radix) {
      FourierPass(isa_, radix, roots_, stride, buffers.lanes, buffers.data, buffers.spare);
      std::swap(buffers.data, buffers.spare);
    }
  }
}

void Fourier::Multiply(const std::vector<Complex>& factors, Buffers& buffers) const {
  MultiplySignals(isa_, factors, buffers.lanes, buffers.data, buffers.spare);
  std::swap(buffers.data, buffers.spare);
}

void Fourier::Transform(Buffers& buffers) const {
  if (chirp_.empty()) {
    TransformSmooth(buffers);
  } else {
    Multiply(chirp_, buffers);
    for (double* part : {buffers.data.real, buffers.data.imaginary}) {
      std::fill(part + inputs_ * buffers.lanes, part + size_ * buffers.lanes, 0);
    }
    TransformSmooth(buffers);
    Multiply(chirp_spectrum_, buffers);
    buffers.data = buffers.data.swapped();
    TransformSmooth(buffers);
    buffers.data = buffers.data.swapped();
    Multiply(chirp_, buffers);
  }
  if (real_roots_.empty()) return;
  UnpackRealSpectra(isa_, real_roots_, buffers.lanes, buffers.data, buffers.spare);
  std::swap(buffers.data, buffers.spare);
}

}  // namespace tenon::cpu
