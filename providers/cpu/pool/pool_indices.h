// MaxPool with its second output, the position of each maximum. The image has its channels first.

#pragma once

#include <algorithm>
#include <cstdint>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/numbers.h"
#include "providers/cpu/pool/axis_pass.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Maxima, and where they are among the axes that have been pooled. -1 marks an empty window.
template <class T>
struct Peaks {
  T* values;
  int64_t* indices;  // Null before the first pass.
};

// Windows that have the same taps, and whose results are adjacent.
struct PeakRun {
  static constexpr int64_t kMost = 256;

  int64_t start;  // The offset of the first window's first tap.
  int64_t apart;  // From one window to the next.
  int64_t count;
  int64_t taps;
  int64_t step;  // From one tap to the next.
};

// Writes each window's maximum, and the number of the first tap that has it.
template <class T>
void FindPeaks(const T* input, PeakRun run, T* __restrict best, int32_t* __restrict best_taps) {
  for (int32_t tap = 0; tap < run.taps; ++tap) {
    T values[PeakRun::kMost];
    const T* first = input + run.start + tap * run.step;
    if (run.apart > 1) PickElements<T>({values}, {const_cast<T*>(first)}, 1, run.count, run.apart);
    const T* x = run.apart > 1 ? values : first;
    if (tap == 0) {
      std::copy_n(x, run.count, best);
      std::fill_n(best_taps, run.count, 0);
      continue;
    }
    for (int64_t i = 0; i < run.count; ++i) {
      const bool wins = !(x[i] <= best[i]) & !IsNan(x[i]);
      best_taps[i] = std::max(best_taps[i], tap & -int32_t{wins});
      best[i] = wins ? x[i] : best[i];
    }
  }
}

// Pools the middle axis of `around`. A step along that axis adds `unit` to an index.
template <class T>
void PoolPeaks(const PoolAxis& axis, const AroundAxis& around, int64_t unit, int64_t base,
               Peaks<const T> from, Peaks<T> to) {
  const int64_t inner = around.inner;
  const int64_t tap_unit = axis.dilation * unit;
  const int64_t window_unit = inner == 1 ? axis.stride * unit : 0;
  PeakRun run = {.apart = inner == 1 ? axis.stride : 1, .step = axis.dilation * inner};
  for (int64_t block = 0; block < around.outer; ++block) {
    for (int64_t done = 0; done < axis.outputs * inner; done += run.count) {
      const int64_t output = done / inner;
      const bool is_whole = output >= axis.whole_begin && output < axis.whole_end;
      const auto [first, taps] = axis.InsideOf(output);
      run.start = (block * axis.inputs + first) * inner + done % inner;
      run.taps = taps;
      run.count = std::min(PeakRun::kMost, inner == 1 && is_whole
                                               ? std::min(axis.whole_end, axis.outputs) - output
                                               : inner - done % inner);
      int32_t best_taps[PeakRun::kMost];
      FindPeaks(from.values, run, to.values, best_taps);
      for (int64_t i = 0; i < run.count; ++i) {
        if (taps == 0) to.values[i] = kLowest<T>;
        const int64_t earlier =
            taps == 0 ? -1
            : from.indices != nullptr
                ? from.indices[run.start + i * run.apart + best_taps[i] * run.step]
                : base;
        to.indices[i] =
            earlier < 0 ? -1 : earlier + first * unit + i * window_unit + best_taps[i] * tap_unit;
      }
      to = {to.values + run.count, to.indices + run.count};
    }
  }
}

// The last axis is pooled first, so that the first of equal maxima wins.
template <class T>
void MaxPoolWithIndices(const KernelContext& context) {
  const Image image(context);
  const Window window(context.attributes(), image.space);
  const bool by_columns = context.attributes().Flag("storage_order");
  const int64_t plane = ElementCount(image.space);
  const int64_t outputs = ElementCount(window.output);
  Dims widest = image.space;
  for (size_t i = 0; i < widest.size(); ++i) widest[i] = std::max(widest[i], window.output[i]);
  const int64_t room = widest.size() > 1 ? CheckedCount(widest) : 0;
  const int64_t buffers = std::min<int64_t>(std::ssize(widest) - 1, 2);
  auto* values = context.Scratch<T>(buffers * room * context.threads());
  auto* indices = context.Scratch<int64_t>(buffers * room * context.threads());
  context.ParallelFor(image.batch * image.channels, [&](int64_t number, int worker) {
    Peaks<const T> from = {context.Input<T>(0).data() + number * plane, nullptr};
    Dims shape = image.space;
    for (size_t i = shape.size(); i-- > 0;) {
      const int64_t own = (worker * buffers + (i + 1) % 2) * room;
      const Peaks<T> to = i > 0 ? Peaks<T>{values + own, indices + own}
                                : Peaks<T>{context.Output<T>(0).data() + number * outputs,
                                           context.Output<int64_t>(1).data() + number * outputs};
      const int64_t unit =
          ElementCount(by_columns ? image.space.first(i) : image.space.subspan(i + 1));
      PoolPeaks(PoolAxis(window, i), AroundAxis(shape, i), unit, number * plane, from, to);
      from = {to.values, to.indices};
      shape[i] = window.output[i];
    }
  });
}

}  // namespace tenon::cpu
