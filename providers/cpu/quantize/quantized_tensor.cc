#include "providers/cpu/quantize/quantized_tensor.h"

#include <algorithm>
#include <cstring>

#include "hwy/base.h"
#include "providers/cpu/common/number_formats.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kChunk = 256;  // The most elements that are converted on the stack at once.

template <int kBits>
void UnpackCodes(const uint8_t* __restrict bytes, int64_t first, int64_t count,
                 uint8_t* __restrict target) {
  constexpr int64_t kInByte = 8 / kBits;
  constexpr int kMask = (1 << kBits) - 1;
  const auto one = [&](int64_t i) { return bytes[i / kInByte] >> i % kInByte * kBits & kMask; };
  for (; count > 0 && first % kInByte != 0; --count) *target++ = one(first++);
  const int64_t whole = count / kInByte;
  for (int64_t i = 0; i < whole; ++i) {
    for (int k = 0; k < kInByte; ++k) {
      target[i * kInByte + k] = bytes[first / kInByte + i] >> k * kBits & kMask;
    }
  }
  for (int64_t i = whole * kInByte; i < count; ++i) target[i] = one(first + i);
}

}  // namespace

void Numbers::ReadCodes(int64_t first, int64_t count, uint8_t* target) const {
  const auto unpack = Bits(type) == 8   ? UnpackCodes<8>
                      : Bits(type) == 4 ? UnpackCodes<4>
                                        : UnpackCodes<2>;
  unpack(static_cast<const uint8_t*>(data), first, count, target);
}

void Numbers::Read(int64_t first, int64_t count, float* target) const {
  constexpr TypeSet kSignedCodes = {kInt2, kInt4, kInt8};
  constexpr TypeSet kCodes = kSignedCodes | TypeSet{kUint2, kUint4, kUint8};
  if (type == kFloat32) {
    std::memcpy(target, static_cast<const char*>(data) + first * sizeof(float),
                count * sizeof(float));
  } else if (type == kFloat16 || type == kBfloat16) {
    for (int64_t i = 0; i < count; ++i) {
      uint16_t bits = 0;
      std::memcpy(&bits, static_cast<const char*>(data) + (first + i) * sizeof(bits), sizeof(bits));
      target[i] = type == kFloat16 ? hwy::F32FromF16(hwy::BitCastScalar<hwy::float16_t>(bits))
                                   : hwy::F32FromBF16(hwy::BitCastScalar<hwy::bfloat16_t>(bits));
    }
  } else if (kCodes.contains(type)) {
    const int sign = kSignedCodes.contains(type) ? 1 << (Bits(type) - 1) : 0;
    for (int64_t start = 0; start < count; start += kChunk) {
      uint8_t codes[kChunk];
      const int64_t taken = std::min(kChunk, count - start);
      ReadCodes(first + start, taken, codes);
      for (int64_t i = 0; i < taken; ++i) {
        target[start + i] = static_cast<float>((codes[i] ^ sign) - sign);
      }
    }
  } else {
    for (int64_t i = 0; i < count; ++i) {
      target[i] = static_cast<float>(LoadNumber(type, data, first + i));
    }
  }
}

QuantizedTensor QuantizedTensor::Of(const Attributes& attributes, Numbers values, Shape shape,
                                    TensorView scales, TensorView zeros) {
  const int64_t block = attributes.Int("block_size");
  const bool is_one = scales.count() == 1;
  const size_t axis = is_one ? 0 : ResolveAxis(attributes.Int("axis"), shape.size());
  Dims strides = Dims::Filled(shape.size(), 0);
  if (!is_one && block > 0) strides = Strides(scales.shape());
  if (!is_one && block == 0) strides[axis] = 1;
  return {.values = values,
          .shape = shape,
          .axis = axis,
          .block = is_one ? 1 : std::max<int64_t>(block, 1),
          .scales = Numbers::Of(scales),
          .scale_strides = strides,
          .zeros = zeros ? Numbers::Of(zeros) : Numbers(),
          .zero_strides = strides};
}

// Each pass of the loop takes a run of one row. The run's elements either share their scale, or
// have consecutive scales.
void QuantizedTensor::Read(int64_t first, int64_t count, float* target) const {
  const size_t last = shape.size() - 1;
  const bool has_blocks_in_row = axis == last && block > 1;
  const bool shares_scale = has_blocks_in_row || scale_strides[last] == 0;
  values.Read(first, count, target);
  for (int64_t next = first, run = 0; next < first + count; next += run, target += run) {
    int64_t scale_index = 0;
    int64_t zero_index = 0;
    int64_t rest = next;
    for (size_t i = shape.size(); i-- > 0; rest /= shape[i]) {
      const int64_t position = rest % shape[i] / (i == axis ? block : 1);
      scale_index += position * scale_strides[i];
      zero_index += position * zero_strides[i];
    }
    const int64_t column = next % shape[last];
    run = std::min(shape[last] - column, first + count - next);
    if (shares_scale) {
      if (has_blocks_in_row) run = std::min(run, block - column % block);
      const float scale = scales[scale_index];
      const float zero = zeros.data != nullptr ? zeros[zero_index] : default_zero;
      for (int64_t i = 0; i < run; ++i) target[i] = (target[i] - zero) * scale;
      continue;
    }
    run = std::min(run, kChunk);
    float run_scales[kChunk];
    float run_zeros[kChunk];
    scales.Read(scale_index, run, run_scales);
    if (zeros.data != nullptr) {
      zeros.Read(zero_index, run, run_zeros);
    } else {
      std::fill_n(run_zeros, run, default_zero);
    }
    for (int64_t i = 0; i < run; ++i) target[i] = (target[i] - run_zeros[i]) * run_scales[i];
  }
}

}  // namespace tenon::cpu
