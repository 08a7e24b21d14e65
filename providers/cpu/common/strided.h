// Walking several strided tensors in step, which is how broadcasting and most data movement work.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// A stretch of the innermost axis. Operand 0 is the output.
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

struct Strided {
  // A dense tensor, broadcast to `rank` axes.
  static Strided Broadcast(TensorView tensor, size_t rank);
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

// Covers `shape` with rows that are as long as the strides allow, on all threads.
void ForEachRow(const Context& context, Shape shape, std::span<const Strided> operands,
                absl::FunctionRef<void(const Row&)> body);

void CopyStrided(const Context& context, Shape shape, const Strided& target, const Strided& source);

// Writes the dense tensor `source` of this shape with its axes in another order.
void Transpose(const Context& context, Shape shape, Shape order, size_t element_size,
               const void* source, void* target);

// Transposes each of `count` dense matrices.
template <class T>
void TransposeMatrices(const Context& context, int64_t count, int64_t rows, int64_t columns,
                       const T* source, T* target) {
  Transpose(context, Dims{count, rows, columns}, Dims{0, 2, 1}, sizeof(T), source, target);
}

// The offset of an element, given its index in the row-major order of `shape`.
int64_t OffsetOf(int64_t index, Shape shape, Shape strides);

// target[i][j] = source[j][i], for `rows` values of i and `columns` of j. Strides count elements.
// Neither pointer needs to be aligned.
void TransposeWords(const void* source, int64_t source_stride, void* target, int64_t target_stride,
                    int64_t rows, int64_t columns);

// Calls `compute(input, output)` on the elements of the node's first input and on `output`, which
// has this shape. If the node has its channels first, both go through scratch.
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
