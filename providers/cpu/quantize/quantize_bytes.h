// Vector code that converts between float32 and quantized int8 or uint8.

#pragma once

#include <cstdint>
#include <utility>

#include "providers/cpu/common/strided.h"
#include "providers/cpu/settings.h"

namespace tenon::cpu {

// The zero point of int8 or uint8 data. Flipping the top bit of an int8 gives the uint8 that is 128
// larger, so the same code serves both types: `flip` is 0x80 for int8, and 0 for uint8.
struct ZeroPoint {
  // Reads element `index` of `tensor`, for data of this type. An absent tensor means zero.
  static ZeroPoint Of(ElementType type, TensorView tensor, int64_t index = 0) {
    const int32_t flip = type == kInt8 ? 0x80 : 0;
    return {flip, (tensor ? static_cast<const uint8_t*>(tensor.data())[index] : 0) ^ flip};
  }

  int32_t flip;
  int32_t value;  // The zero point after the flip, as a uint8.
};

struct ByteScale {
  float scale;
  ZeroPoint zero;
};

void QuantizeBytes(Isa isa, ByteScale to, const float* input, uint8_t* output, int64_t count);
void DequantizeBytes(Isa isa, ByteScale from, const uint8_t* input, float* output, int64_t count);

// Dequantizes the row's two inputs, adds or multiplies them, and quantizes the result.
void CombineBytes(Isa isa, bool multiplies, const std::array<ByteScale, 3>& operands,
                  const Row& row);

// Returns the minimum and the maximum of the numbers and zero. NaNs are ignored.
std::pair<float, float> RangeWithZero(Isa isa, const float* input, int64_t count);

}  // namespace tenon::cpu
