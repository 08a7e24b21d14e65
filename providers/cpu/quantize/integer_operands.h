// Readying the operands of the integer product.

#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "providers/cpu/quantize/integer_panel.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// An operand. Its scale or zero point may be absent.
struct Quantized {
  TensorView values{};
  TensorView scale{};
  TensorView zero_point{};
};

// Matrices of int8 or uint8 that are stored one after the other, and their packed form: the sum of
// each column, and then each matrix's panels. That form is signed.
struct ByteMatrices {
  std::string layout(const Context& context) const;
  int64_t packed_size(const Context& context) const { return Start(context, count); }
  void Pack(const Context& context, TensorView source, int8_t* packed) const;
  // Where a matrix's panels are.
  int64_t Start(const Context& context, int64_t matrix) const;
  int64_t run_length() const { return runs == 0 ? 0 : depth / runs; }

  int64_t count;
  int64_t depth;
  int64_t columns;
  int64_t column_stride;
  // Row k is at `k % inner * inner_stride + k / inner`.
  int64_t inner;
  int64_t inner_stride;
  int64_t runs = 1;
};

// The bytes as the product reads them, `4 / WordDepth` bytes to each: in place, or in scratch.
const void* StageBytes(const Context& context, const uint8_t* bytes, int64_t count, ZeroPoint zero,
                       int64_t run_length);

// What a Finish is made of. Each span has no value, one, or one for each column.
struct Rescaling {
  // `sums` are those of B's packed columns, or null if the zero points are not in the products.
  Finish Into(const Context& context, int64_t columns, int64_t depth, const int32_t* sums,
              ElementType type, void* c) const;

  ByteScale a;
  ElementType b_type;
  std::span<const uint8_t> b_zero_points;
  std::span<const float> b_scales;
  std::span<const int32_t> bias{};      // Added to the sums.
  std::span<const float> float_bias{};  // Added to a float32 result.
  ByteScale result;
};

// The scale and zero point of a whole tensor. The scale is one if it is absent.
ByteScale OneScale(const Quantized& operand);
// Empty if the tensor is absent.
std::span<const uint8_t> BytesOf(TensorView tensor);

// Refuses operands of other types than int8 and uint8.
void RequireBytes(TensorView operand);

}  // namespace tenon::cpu
