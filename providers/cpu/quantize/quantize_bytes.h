// Between float32 and quantized bytes.

#pragma once

#include <cstdint>
#include <utility>

#include "providers/cpu/common/strided.h"
#include "providers/cpu/settings.h"

namespace tenon::cpu {

// Flipping its top bit makes an int8 the uint8 that is 128 more, so one code serves both types.
struct ZeroPoint {
  // Element `index` of a tensor of this type, or zero if that is absent.
  static ZeroPoint Of(ElementType type, TensorView tensor, int64_t index = 0) {
    const int32_t flip = type == kInt8 ? 0x80 : 0;
    return {flip, (tensor ? static_cast<const uint8_t*>(tensor.data())[index] : 0) ^ flip};
  }

  int32_t flip;
  int32_t value;  // As a uint8.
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

// The least and the greatest of zero and the numbers. NaNs are passed over.
std::pair<float, float> RangeWithZero(Isa isa, const float* input, int64_t count);

}  // namespace tenon::cpu
