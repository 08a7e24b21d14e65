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

// Pools the middle axis of `around`. A step along that axis adds `unit` to an index.
template <class T>
void PoolPeaks(const PoolAxis& axis, const AroundAxis& around, int64_t unit, int64_t base,
               Peaks<const T> from, Peaks<T> to) {
  const int64_t inner = around.inner;
  const int64_t step = axis.dilation * inner;
  for (int64_t block = 0; block < around.outer; ++block) {
    for (int64_t output = 0; output < axis.outputs; ++output) {
      const bool is_whole = output >= axis.whole_begin && output < axis.whole_end;
      const auto [first, taps] =
          is_whole ? PoolAxis::Inside{axis.origin(output), axis.kernel} : axis.InsideOf(output);
      for (int64_t i = 0; i < inner; ++i, ++to.values, ++to.indices) {
        const int64_t start = (block * axis.inputs + first) * inner + i;
        T best = taps > 0 ? from.values[start] : kLowest<T>;
        int64_t best_tap = 0;
        for (int64_t tap = 1; tap < taps; ++tap) {
          const T x = from.values[start + tap * step];
          if (IsNan(best) && !IsNan(x)) [[unlikely]] {
            best = x;
            best_tap = tap;
          }
          // Arithmetic stands in for a branch that could not be predicted.
          best_tap += (tap - best_tap) & -int64_t{x > best};
          best = x > best ? x : best;
        }
        const int64_t earlier = taps == 0                 ? -1
                                : from.indices != nullptr ? from.indices[start + best_tap * step]
                                                          : base;
        *to.values = best;
        *to.indices = earlier < 0 ? -1 : earlier + (first + best_tap * axis.dilation) * unit;
      }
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
