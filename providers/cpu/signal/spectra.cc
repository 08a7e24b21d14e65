// DFT, STFT and MelWeightMatrix.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/signal/fourier.h"

namespace tenon::cpu {
namespace {

using Complex = Fourier::Complex;
using Line = absl::FunctionRef<void(int64_t line, std::span<Complex> values)>;

void TransformLines(const Context& context, int64_t lines, int64_t length, Line load, Line store) {
  const Fourier fourier(length);
  ParallelRanges(context, lines, 32 * length, [&](int64_t begin, int64_t end) {
    std::vector<Complex> buffer(fourier.buffer_size());
    for (int64_t line = begin; line < end; ++line) {
      std::fill_n(buffer.begin(), length, 0);
      load(line, std::span(buffer).first(length));
      fourier.Transform(buffer);
      store(line, std::span(buffer).first(length));
    }
  });
}

// Views a tensor as complex numbers. Its last axis has the size `parts`: 1 for real numbers, or 2
// for real and imaginary parts.
template <class T>
struct Signal {
  Complex operator[](int64_t index) const {
    return {data[index * parts], parts == 2 ? data[2 * index + 1] : 0};
  }
  void Set(int64_t index, Complex value) const {
    data[index * parts] = static_cast<T>(value.real());
    if (parts == 2) data[2 * index + 1] = static_cast<T>(value.imag());
  }

  T* data;
  int64_t parts;
};

template <class T>
void Dft(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const Shape x = context.input(0).shape();
  const Shape y = context.output(0).shape();
  const size_t axis =
      ResolveAxis(context.input(2) ? context.Ints("axis", 2)[0] : attributes.Int("axis"), x.size());
  const AroundAxis from(x.first(x.size() - 1), axis);
  const AroundAxis to(y.first(y.size() - 1), axis);
  const Signal<T> input = {context.input(0).As<T>().data(), x.back()};
  const Signal<T> output = {context.Output<T>(0).data(), y.back()};
  const bool inverts = attributes.Flag("inverse");
  const bool mirrors = inverts && attributes.Flag("onesided");
  const int64_t length = context.input(1) ? context.Ints("length", 1)[0]
                         : mirrors        ? to.size
                                          : from.size;
  const auto load = [&](int64_t line, std::span<Complex> values) {
    for (int64_t i = 0; i < std::min(from.size, mirrors ? length / 2 + 1 : length); ++i) {
      const Complex value = input[from.start_of(line) + i * from.inner];
      if (mirrors && i > 0) values[length - i] = value;
      values[i] = inverts ? std::conj(value) : value;
    }
  };
  TransformLines(context, from.lines(), length, load, [&](int64_t line, std::span<Complex> values) {
    for (int64_t i = 0; i < to.size; ++i) {
      output.Set(to.start_of(line) + i * to.inner,
                 inverts ? std::conj(values[i]) / static_cast<double>(length) : values[i]);
    }
  });
}

template <class T>
void Stft(const KernelContext& context) {
  const Shape x = context.input(0).shape();
  const Shape y = context.output(0).shape();
  const std::span<const T> window = context.Input<T>(2);
  const int64_t step = context.Ints("step", 1)[0];
  const int64_t length = context.input(3) ? context.Ints("length", 3)[0]
                         : window.empty() ? x[1]
                                          : std::ssize(window);
  const Signal<T> input = {context.input(0).As<T>().data(), x.size() == 3 ? x[2] : 1};
  const Signal<T> output = {context.Output<T>(0).data(), 2};
  const auto load = [&](int64_t frame, std::span<Complex> values) {
    const int64_t start = frame / y[1] * x[1] + frame % y[1] * step;
    for (int64_t i = 0; i < length; ++i) {
      values[i] = input[start + i] * (window.empty() ? 1.0 : window[i]);
    }
  };
  TransformLines(context, y[0] * y[1], length, load, [&](int64_t frame, std::span<Complex> values) {
    for (int64_t i = 0; i < y[2]; ++i) output.Set(frame * y[2] + i, values[i]);
  });
}

// Each mel band is a triangular filter whose corners are whole frequency bins. It peaks at the bin
// where the next band starts.
void MelWeightMatrix(const KernelContext& context) {
  const TensorView output = context.output(0);
  const int64_t bins = output.shape()[0];
  const int64_t bands = output.shape()[1];
  const auto mel = [&](size_t input) {
    return std::log10(1 + LoadNumber(context.input(input)) / 700);
  };
  const auto bin = [&](int64_t point) {
    const double hertz =
        700 * (std::pow(10, mel(3) + (mel(4) - mel(3)) * static_cast<double>(point) /
                                         static_cast<double>(bands + 2)) -
               1);
    const double place =
        std::floor((LoadNumber(context.input(1)) + 1) * hertz / LoadNumber(context.input(2)));
    Require(place >= 0 && place <= static_cast<double>(bins), "the edges are outside the spectrum");
    return static_cast<int64_t>(place);
  };
  std::memset(output.data(), 0, output.bytes());
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t low = bin(band);
    const int64_t peak = bin(band + 1);
    const int64_t high = bin(band + 2);
    for (int64_t i = low; i < std::min(std::max(high, peak + 1), bins); ++i) {
      const int64_t foot = i < peak ? low : high;
      StoreNumber(output.type(), output.data(), i * bands + band,
                  i == peak ? 1 : static_cast<double>(i - foot) / static_cast<double>(peak - foot));
    }
  }
}

}  // namespace

Kernel MakeDft(PrepareContext& context) {
  return KernelByType<kOnnxDFTTypes>(context, []<class T> { return Dft<T>; });
}

Kernel MakeStft(PrepareContext& context) {
  return KernelByType<kOnnxSTFTTypes>(context, []<class T> { return Stft<T>; });
}

Kernel MakeMelWeightMatrix(PrepareContext& /*context*/) { return {MelWeightMatrix}; }

}  // namespace tenon::cpu
