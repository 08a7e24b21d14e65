// Walking several strided tensors in step, which is how broadcasting and most data movement work.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "providers/cpu/common/row.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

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

}  // namespace tenon::cpu
