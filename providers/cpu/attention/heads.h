// What the attention operators do to single heads: viewing a tensor head by head, and rotary
// position embedding.

#pragma once

#include <algorithm>
#include <cstdint>

#include "providers/cpu/common/strided.h"

namespace tenon::cpu {

// A strided view of a tensor as [batch, head, row, column].
template <class T>
struct Heads {
  // Views dense data of this shape, padded to four axes and then permuted by `order`. Axes of size
  // 1 get stride 0, so that they broadcast.
  static Heads Of(const T* data, Shape shape, Shape order) {
    Dims full = Dims::Filled(4 - shape.size(), 1);
    full.append(shape);
    return {const_cast<T*>(data), Permute(full, order), Permute(BroadcastStrides(full, 4), order)};
  }
  // Views a tensor likewise. It may have spare room.
  static Heads Of(TensorView tensor, Shape order) {
    Heads heads = Of(tensor.As<const T>().data(), tensor.extents(), order);
    const Heads dense = Of(heads.data, tensor.shape(), order);
    heads.shape = dense.shape;
    for (size_t axis = 0; axis < 4; ++axis) {
      if (dense.shape[axis] == 1) heads.strides[axis] = 0;
    }
    return heads;
  }
  // Views a tensor. One with three axes is read as [batch, row, heads * columns].
  static Heads Of(TensorView tensor, int64_t heads = 1) {
    const Shape shape = tensor.shape();
    const T* data = tensor.As<const T>().data();
    if (shape.size() != 3) return Of(tensor, FirstAxes(4));
    return Of(data, Dims{shape[0], shape[1], heads, shape[2] / heads}, Dims{0, 2, 1, 3});
  }
  static Heads InScratch(const Context& context, Shape shape) {
    return Of(context.Scratch<T>(ElementCount(shape)), shape, FirstAxes(4));
  }

  // Returns the `count` positions from `first` on along one axis.
  Heads Part(size_t axis, int64_t first, int64_t count) const {
    Heads part = {data + first * strides[axis], shape, strides};
    part.shape[axis] = count;
    return part;
  }

  void CopyTo(const Context& context, const Heads& target) const {
    CopyStrided(context, shape, Strided::Of(target.data, target.strides),
                Strided::Of(data, strides));
  }

  T* at(int64_t batch, int64_t head, int64_t row = 0) const {
    return data + batch * strides[0] + head * strides[1] + row * strides[2];
  }

  T* data = nullptr;
  Dims shape{};
  Dims strides{};
};

// The mask of those of these inputs that Heads can view with spare room.
inline uint32_t InputsWithFourAxes(const NodeView& node, std::initializer_list<size_t> inputs) {
  uint32_t mask = 0;
  for (const size_t index : inputs) {
    if (node.input(index) && node.input(index).rank() == 4) mask |= 1U << index;
  }
  return mask;
}

// Rotary position embedding (RoPE) of one head of one token.
struct Rotation {
  // Rotates the first 2 * `pairs` elements, and copies the rest. `input` and `output` must not
  // overlap.
  void Apply(const float* cosines, const float* sines, const float* __restrict input,
             float* __restrict output, int64_t size) const {
    const auto rotate = [&](int64_t step, int64_t partner) {
      for (int64_t i = 0; i < pairs; ++i) {
        const float a = input[i * step];
        const float b = input[i * step + partner];
        output[i * step] = a * cosines[i] - b * sines[i];
        output[i * step + partner] = a * sines[i] + b * cosines[i];
      }
    };
    if (is_interleaved) {
      rotate(2, 1);
    } else {
      rotate(1, pairs);
    }
    std::copy(input + 2 * pairs, input + size, output + 2 * pairs);
  }

  int64_t pairs;
  bool is_interleaved;  // Whether pair i is the elements (2i, 2i + 1), and not (i, pairs + i).
};

}  // namespace tenon::cpu
