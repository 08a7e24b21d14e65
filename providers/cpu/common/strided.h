// Iterates over several strided tensors at once. Broadcasting, transposing and most other data
// movement are built on this.
//
// For example, adding [2, 3, 4] and [4] gives the operands the strides [12, 4, 1] and [0, 0, 1].
// ForEachRow then calls its body for six rows of four elements. If both had the shape [2, 3, 4], it
// would merge the axes into one row of 24.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// One run of `count` elements along the innermost axis. For each operand, `data` points to the
// first element and `steps` is the stride in elements, which is 0 for a broadcast. Operand 0 is the
// output.
struct Row {
  static constexpr size_t kMaxOperands = 6;

  template <class T>
  T* at(size_t operand) const {
    return static_cast<T*>(data[operand]);
  }

  int64_t count;
  std::array<void*, kMaxOperands> data;
  std::array<int64_t, kMaxOperands> steps;
};

using RowFunction = void (*)(const Row&);

// A tensor's data with a stride for each axis. The shape is passed separately.
struct Strided {
  // Views a dense tensor with `rank` axes, and stride 0 along those that broadcast.
  static Strided Broadcast(TensorView tensor, size_t rank);
  // Views a tensor as it is. It may have spare room.
  static Strided Dense(TensorView tensor);
  template <class T>
  static Strided Of(const T* data, const Dims& strides) {
    return {data, sizeof(T), strides};
  }

  Strided Advanced(int64_t elements) const {
    return {static_cast<const std::byte*>(data) + elements * static_cast<int64_t>(element_size),
            element_size, strides};
  }

  const void* data;
  size_t element_size;
  Dims strides;  // In elements.
};

// Calls `body` for rows that together cover `shape`, on all threads. The rows are as long as the
// strides allow.
void ForEachRow(const Context& context, Shape shape, std::span<const Strided> operands,
                absl::FunctionRef<void(const Row&)> body);

void CopyStrided(const Context& context, Shape shape, const Strided& target, const Strided& source);

// Copies the dense tensor `source`, which has this shape, to `target` with its axes permuted.
void Transpose(const Context& context, Shape shape, Shape order, size_t element_size,
               const void* source, void* target);

// Transposes each of `count` dense matrices.
template <class T>
void TransposeMatrices(const Context& context, int64_t count, int64_t rows, int64_t columns,
                       const T* source, T* target) {
  Transpose(context, Dims{count, rows, columns}, Dims{0, 2, 1}, sizeof(T), source, target);
}

// Returns the strided offset of the element that has this row-major index in `shape`.
int64_t OffsetOf(int64_t index, Shape shape, Shape strides);

// Transposes a matrix of four-byte elements on the calling thread: target[i][j] = source[j][i], for
// `rows` values of i and `columns` values of j. Strides count elements. Neither pointer needs to be
// aligned.
void TransposeWords(const void* source, int64_t source_stride, void* target, int64_t target_stride,
                    int64_t rows, int64_t columns);

// Lets code for channels-last (NHWC) images serve a node in either layout. Calls `compute(input,
// output)`, where `input` has the shape of the node's first input. If the node has its channels
// first, both images are transposed through scratch memory.
template <class Input, class Output, class Compute>
void InChannelsLast(const KernelContext& context, const Input* input, Shape output_shape,
                    Output* output, const Compute& compute) {
  const Image from(context);
  if (from.channels_last) return compute(input, output);
  const Image to(output_shape, /*channels_last=*/false);
  auto* staged_input = context.Scratch<Input>(context.input(0).count());
  auto* staged_output = context.Scratch<Output>(ElementCount(output_shape));
  TransposeMatrices(context, from.batch, from.channels, ElementCount(from.space), input,
                    staged_input);
  compute(staged_input, staged_output);
  TransposeMatrices(context, to.batch, ElementCount(to.space), to.channels, staged_output, output);
}

}  // namespace tenon::cpu
