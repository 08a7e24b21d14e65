// Reads parts of a quantized tensor, without dequantizing the whole.

#pragma once

#include <cstdint>

#include "tenon/provider.hpp"

namespace tenon::cpu {

// The numbers that the codes of float4e2m1 stand for.
inline constexpr float kFloat4Levels[] = {0,     0.5F,  1,  1.5F,  2,  3,  4,  6,
                                          -0.0F, -0.5F, -1, -1.5F, -2, -3, -4, -6};

// Elements of any numeric type, which may be unaligned.
struct Numbers {
  static Numbers Of(TensorView tensor) { return {tensor.type(), tensor.data()}; }

  // Converts `count` elements from index `first` on.
  void Read(int64_t first, int64_t count, float* target) const;
  float operator[](int64_t index) const {
    float number = 0;
    Read(index, 1, &number);
    return number;
  }
  // Copies the bits of such elements to a byte each. The type must have 2, 4 or 8 bits.
  void ReadCodes(int64_t first, int64_t count, uint8_t* target) const;

  ElementType type = kUndefined;
  const void* data = nullptr;
};

// An element is (value - zero point) * scale. Its scale and zero point are found by its position,
// after that has been divided by `block` on the axis `axis`.
struct QuantizedTensor {
  // The input of a DequantizeLinear, with that operator's attributes.
  static QuantizedTensor Of(const Attributes& attributes, Numbers values, Shape shape,
                            TensorView scales, TensorView zeros);

  // Dequantizes `count` elements from the row-major index `first` on.
  void Read(int64_t first, int64_t count, float* target) const;

  Numbers values;
  Dims shape;  // It has at least one axis.
  size_t axis;
  int64_t block;
  Numbers scales;
  Dims scale_strides;  // A stride is 0 where one scale serves a whole axis.
  Numbers zeros;       // If these have no data, every zero point is `default_zero`.
  Dims zero_strides;
  float default_zero = 0;
};

}  // namespace tenon::cpu
