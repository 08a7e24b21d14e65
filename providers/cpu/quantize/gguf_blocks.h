// Decoding the blocks of weights that GGUF files hold, as ONNX's DequantizePacked defines it.

#pragma once

#include <cstdint>

#include "tenon/packing.hpp"

namespace tenon::cpu {

inline constexpr int64_t kLargestBlock = 256;  // In elements.

// Reads the bytes of one block, which need not be aligned, and writes its elements.
using BlockDecoder = void (*)(const uint8_t* block, float* y);

// The format is one of kPackedFormats.
BlockDecoder DecoderOf(const PackedFormat& format);

}  // namespace tenon::cpu
