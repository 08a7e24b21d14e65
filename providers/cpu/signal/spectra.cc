// DFT, STFT and MelWeightMatrix.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/own_scratch.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/signal/fourier.h"

namespace tenon::cpu {
namespace {

// The signals in a tensor whose last axis has the size `parts`: 1 for real numbers, or 2 for real
// and imaginary parts. The strides count whole numbers.
template <class T>
struct Signals {
  static Signals Along(TensorView tensor, size_t axis) {
    const AroundAxis around(tensor.shape().first(tensor.rank() - 1), axis);
    return {tensor.As<T>().data(),
            tensor.shape().back(),
            around.size,
            around.inner,
            around.inner,
            1,
            around.size * around.inner};
  }

  T* first_of(int64_t signal) const {
    return data + (signal / in_group * group_stride + signal % in_group * signal_stride) * parts;
  }

  T* data;
  int64_t parts;
  int64_t size;    // Of each signal.
  int64_t stride;  // Between its elements.
  // The signals come in groups, within which they are evenly spaced.
  int64_t in_group;
  int64_t signal_stride;
  int64_t group_stride;
};

template <class T>
struct SpectrumTask {
  bool packs_reals() const { return input.parts == 1 && length % 2 == 0 && !mirrors; }

  Signals<const T> input;
  Signals<T> output;
  int64_t signals;
  int64_t length;  // The input is cut or padded to this length.
  std::span<const T> window{};
  bool inverts = false;
  bool mirrors = false;  // Whether the input is one side of a spectrum that equals its conjugate.
};

// An inverse transform is the forward one between two conjugations.
template <int64_t kLanes, class T>
void LoadSignals(const SpectrumTask<T>& task, const std::array<int64_t, kLanes>& signals,
                 int64_t inputs, SplitComplex data) {
  std::array<const T*, kLanes> sources;
  for (int64_t l = 0; l < kLanes; ++l) sources[l] = task.input.first_of(signals[l]);
  const auto load = [&](int64_t offset, double factor, double* lanes) {
    for (int64_t l = 0; l < kLanes; ++l) lanes[l] = sources[l][offset] * factor;
  };
  const int64_t step = task.input.stride * task.input.parts;
  const int64_t given = std::min(task.input.size, task.mirrors ? task.length / 2 + 1 : task.length);
  const bool packs_reals = task.packs_reals();
  const int64_t filled = packs_reals ? given / 2 : given;
  std::fill(data.real + filled * kLanes, data.real + inputs * kLanes, 0);
  const int64_t first_zero = packs_reals || task.input.parts == 2 ? filled : 0;
  std::fill(data.imaginary + first_zero * kLanes, data.imaginary + inputs * kLanes, 0);
  for (int64_t i = 0; i < given; ++i) {
    const double factor = task.window.empty() ? 1 : task.window[i];
    if (packs_reals) {
      load(i * step, factor, (i % 2 == 0 ? data.real : data.imaginary) + i / 2 * kLanes);
      continue;
    }
    load(i * step, factor, data.real + i * kLanes);
    if (task.input.parts == 2) {
      load(i * step + 1, task.inverts ? -factor : factor, data.imaginary + i * kLanes);
    }
    if (!task.mirrors || i == 0 || 2 * i == task.length) continue;
    for (int64_t l = 0; l < kLanes; ++l) {
      data.real[(task.length - i) * kLanes + l] = data.real[i * kLanes + l];
      data.imaginary[(task.length - i) * kLanes + l] = -data.imaginary[i * kLanes + l];
    }
  }
}

template <int64_t kLanes, class T>
void StoreSignals(const SpectrumTask<T>& task, const std::array<int64_t, kLanes>& signals,
                  SplitComplex data) {
  std::array<T*, kLanes> targets;
  for (int64_t l = 0; l < kLanes; ++l) targets[l] = task.output.first_of(signals[l]);
  const int64_t step = task.output.stride * task.output.parts;
  const int64_t known = task.packs_reals() ? task.length / 2 + 1 : task.length;
  if (task.inverts) {
    const auto length = static_cast<double>(task.length);
    for (int64_t i = 0; i < known * kLanes; ++i) data.real[i] /= length;
    for (int64_t i = 0; i < known * kLanes; ++i) data.imaginary[i] /= -length;
  }
  for (int64_t i = 0; i < task.output.size; ++i) {
    // The spectrum of a real signal mirrors its first half.
    const int64_t from = (i < known ? i : task.length - i) * kLanes;
    const double sign = i < known ? 1 : -1;
    for (int64_t l = 0; l < kLanes; ++l) {
      T* target = targets[l] + i * step;
      const auto imaginary = static_cast<T>(sign * data.imaginary[from + l]);
      target[0] = static_cast<T>(data.real[from + l]);
      if (task.output.parts == 2) target[1] = imaginary;
    }
  }
}

// The last signal stands in for the lanes that have none.
template <int64_t kLanes, class T>
void TransformInLanes(const Context& context, const SpectrumTask<T>& task, const Fourier& fourier) {
  const auto transform = [&](const Context& own, int64_t begin, int64_t end) {
    Fourier::Buffers buffers = fourier.MakeBuffers(own, kLanes);
    for (int64_t batch = begin; batch < end; ++batch) {
      std::array<int64_t, kLanes> signals;
      for (int64_t l = 0; l < kLanes; ++l) {
        signals[l] = std::min(batch * kLanes + l, task.signals - 1);
      }
      LoadSignals<kLanes>(task, signals, fourier.inputs(), buffers.data);
      fourier.Transform(buffers);
      StoreSignals<kLanes>(task, signals, buffers.data);
    }
  };
  ParallelRangesWithScratch(context, CeilDiv(task.signals, kLanes), 4 * kLanes * task.length,
                            transform);
}

// Signals that are few, or too long for the cache, are transformed one at a time. All passes but
// the first ones have whole vectors even then.
template <class T>
void TransformSignals(const Context& context, const SpectrumTask<T>& task) {
  constexpr int64_t kLanes = 8;
  const Fourier fourier(context, task.length, task.packs_reals());
  if (task.signals >= kLanes / 2 &&
      kLanes * fourier.bytes_in_lane() <= 8 * CachesOf(context).level2) {
    return TransformInLanes<kLanes>(context, task, fourier);
  }
  TransformInLanes<1>(context, task, fourier);
}

template <class T>
void Dft(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const size_t axis =
      ResolveAxis(context.input(2) ? context.Ints("axis", 2)[0] : attributes.Int("axis"),
                  context.input(0).rank());
  const auto input = Signals<const T>::Along(context.input(0), axis);
  const auto output = Signals<T>::Along(context.output(0), axis);
  const bool inverts = attributes.Flag("inverse");
  const bool mirrors = inverts && attributes.Flag("onesided");
  const int64_t length = context.input(1) ? context.Ints("length", 1)[0]
                         : mirrors        ? output.size
                                          : input.size;
  const int64_t signals = context.output(0).count() / output.parts / output.size;
  TransformSignals<T>(context, {input, output, signals, length, {}, inverts, mirrors});
}

template <class T>
void Stft(const KernelContext& context) {
  const Shape x = context.input(0).shape();
  const Shape y = context.output(0).shape();
  const std::span<const T> window = context.Input<T>(2);
  const int64_t length = context.input(3) ? context.Ints("length", 3)[0]
                         : window.empty() ? x[1]
                                          : std::ssize(window);
  const Signals<const T> frames = {.data = context.Input<T>(0).data(),
                                   .parts = x.size() == 3 ? x[2] : 1,
                                   .size = length,
                                   .stride = 1,
                                   .in_group = y[1],
                                   .signal_stride = context.Ints("step", 1)[0],
                                   .group_stride = x[1]};
  TransformSignals<T>(
      context, {frames, Signals<T>::Along(context.output(0), 2), y[0] * y[1], length, window});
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
  const double lowest = mel(3);
  const double range = mel(4) - lowest;
  const auto bin = [&](int64_t point) {
    const double hertz = 700 * (std::pow(10, lowest + range * static_cast<double>(point) /
                                                          static_cast<double>(bands + 2)) -
                                1);
    const double place =
        std::floor((LoadNumber(context.input(1)) + 1) * hertz / LoadNumber(context.input(2)));
    Require(place >= 0 && place <= static_cast<double>(bins), "the edges are outside the spectrum");
    return static_cast<int64_t>(place);
  };
  std::memset(output.data(), 0, output.bytes());
  int64_t peak = bin(0);
  int64_t high = bin(1);
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t low = std::exchange(peak, std::exchange(high, bin(band + 2)));
    for (int64_t i = low; i < std::min(std::max(high, peak + 1), bins); ++i) {
      const int64_t foot = i < peak ? low : high;
      const double weight =
          i == peak ? 1 : static_cast<double>(i - foot) / static_cast<double>(peak - foot);
      if (output.type() == kFloat32) {
        static_cast<float*>(output.data())[i * bands + band] = static_cast<float>(weight);
      } else {
        StoreNumber(output.type(), output.data(), i * bands + band, weight);
      }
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
