// Prepares the operands of the integer micro-kernel: packs B, converts A, and folds the zero points
// and scales into constants for each column.

#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "providers/cpu/quantize/integer_panel.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// A quantized tensor. Its scale or its zero point may be absent.
struct Quantized {
  TensorView values{};
  TensorView scale{};
  TensorView zero_point{};
};

// Describes `count` consecutive matrices of int8 or uint8, and packs them. The packed form starts
// with the int32 sum of each column, and then has the panels of each matrix. Packed elements are
// always signed: 128 is subtracted from a uint8.
struct ByteMatrices {
  std::string layout(const Context& context) const;
  int64_t packed_size(const Context& context) const { return Start(context, count); }
  void Pack(const Context& context, TensorView source, int8_t* packed) const;
  // Returns the byte offset of a matrix's panels in the packed form.
  int64_t Start(const Context& context, int64_t matrix) const;
  int64_t run_length() const { return runs == 0 ? 0 : depth / runs; }

  int64_t count;
  int64_t depth;
  int64_t columns;
  int64_t column_stride;
  // In the source, row k starts at `k % inner * inner_stride + k / inner`. For a convolution,
  // `inner` is the number of input channels in a group.
  int64_t inner;
  int64_t inner_stride;
  int64_t runs = 1;
};

// Returns A in the form that the micro-kernel reads, which has `4 / WordDepth` bytes for each
// element. The result is `bytes` itself if possible, and otherwise a copy in scratch memory.
const void* StageBytes(const Context& context, const uint8_t* bytes, int64_t count, ZeroPoint zero,
                       int64_t run_length);

// The scales, zero points and biases of a product. Each span has no value, one value, or one for
// each column.
struct Rescaling {
  // Folds the parameters into a Finish that writes to `c`. `sums` has the sum of each packed column
  // of B. It is null if the zero points are subtracted beforehand, as they are for narrow groups.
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

// Returns the scale and the zero point of a tensor that has only one of each. An absent scale is 1.
ByteScale OneScale(const Quantized& operand);
// Returns the bytes of a tensor, or an empty span if the tensor is absent.
std::span<const uint8_t> BytesOf(TensorView tensor);

// Refuses operands of other types than int8 and uint8.
void RequireBytes(TensorView operand);

}  // namespace tenon::cpu
