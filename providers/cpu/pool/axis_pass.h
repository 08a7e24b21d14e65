// Pools along one axis. A pool of any rank is one such pass for each axis in turn.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "providers/cpu/common/numbers.h"
#include "providers/cpu/pool/taps.h"
#include "providers/cpu/settings.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// One axis of a Window.
struct PoolAxis {
  // The taps of one window that lie inside the image.
  struct Inside {
    int64_t first;  // A position in the input.
    int64_t taps;
  };

  PoolAxis() = default;
  PoolAxis(const Window& window, size_t axis);

  int64_t origin(int64_t output) const { return output * stride - before; }
  int64_t extent() const { return (kernel - 1) * dilation + 1; }
  // How many taps of this window come before the position `limit`.
  int64_t TapsBefore(int64_t output, int64_t limit) const;
  Inside InsideOf(int64_t output) const;

  int64_t inputs;
  int64_t outputs;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t after;
  // The windows from `whole_begin` up to `whole_end` touch no padding.
  int64_t whole_begin;
  int64_t whole_end;
};

// What a sum is divided by.
enum class Divisor : uint8_t { kOne, kTapsInside, kTapsWithPadding };

// All that a pass knows of the element type and of the operator.
struct Pooler {
  int64_t size;  // The bytes of an element.
  TapFunction combine;
  // Writes the value that `combine` ignores.
  void (*fill_neutral)(void* data, int64_t count);
  void (*fill)(void* data, int64_t count, double value);  // Only for sums.
  // Copies every `stride`-th element of each source row.
  void (*pick)(Pitched target, Pitched source, int64_t rows, int64_t count, int64_t stride);
  Divisor divisor;
  int64_t sweep;  // How many elements fill a small part of the first cache.
};

template <class T>
[[gnu::noinline]] void PickElements(Pitched target, Pitched source, int64_t rows, int64_t count,
                                    int64_t stride) {
  for (int64_t row = 0; row < rows; ++row) {
    T* __restrict to = static_cast<T*>(target.data) + row * target.pitch;
    const T* __restrict from = static_cast<const T*>(source.data) + row * source.pitch;
    if (stride == 2) {
      for (int64_t i = 0; i < count; ++i) to[i] = from[2 * i];
    } else {
#pragma GCC unroll 2
      for (int64_t i = 0; i < count; ++i) to[i] = from[stride * i];
    }
  }
}

template <Pooling kPooling, class T>
Pooler PoolerOf(const Context& context, Divisor divisor = Divisor::kOne) {
  const auto fill_neutral = [](void* data, int64_t count) {
    constexpr T kNothing =
        std::is_floating_point_v<T> ? std::numeric_limits<T>::quiet_NaN() : kLowest<T>;
    std::fill_n(static_cast<T*>(data), count, kPooling == Pooling::kMax ? kNothing : T{0});
  };
  const auto fill = [](void* data, int64_t count, double value) {
    if constexpr (kPooling == Pooling::kSum) {
      std::fill_n(static_cast<T*>(data), count, static_cast<T>(value));
    }
  };
  return {sizeof(T),
          TapFunctionOf<kPooling, T>(IsaOf(context)),
          fill_neutral,
          fill,
          PickElements<T>,
          divisor,
          CachesOf(context).level1 / 4};
}

// Pools [blocks, axis.inputs, inner] into [blocks, count, inner], for the outputs from `first` on.
// A window without taps gets the neutral value, which for an average of no taps is NaN.
struct AxisPass {
  const PoolAxis& axis;
  int64_t blocks;
  int64_t inner;
  int64_t first;
  int64_t count;
};

// How many elements of working memory a pass of this size needs, wherever it starts.
int64_t RoomFor(const AxisPass& pass);
void RunPass(const Pooler& pooler, const AxisPass& pass, const void* input, void* output,
             void* room);

}  // namespace tenon::cpu
