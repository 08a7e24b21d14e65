// Protobuf's wire format, as far as finding where each field lies.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tenon::core {

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct WireField {
  uint32_t number;
  WireType type;
  std::string_view payload;
};

inline std::optional<uint64_t> TakeVarint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

// Nothing if the bytes do not start with a whole field. ONNX has no groups.
inline std::optional<WireField> TakeField(std::string_view& bytes) {
  const std::optional<uint64_t> tag = TakeVarint(bytes);
  if (!tag) return std::nullopt;
  const auto type = static_cast<WireType>(*tag & 7);
  std::optional<uint64_t> size;
  if (type == WireType::kDelimited) size = TakeVarint(bytes);
  if (type == WireType::kFixed32) size = 4;
  if (type == WireType::kFixed64) size = 8;
  if (std::string_view rest = bytes; type == WireType::kVarint && TakeVarint(rest)) {
    size = bytes.size() - rest.size();
  }
  if (!size || *size > bytes.size()) return std::nullopt;
  const WireField field = {static_cast<uint32_t>(*tag >> 3), type, bytes.substr(0, *size)};
  bytes.remove_prefix(*size);
  return field;
}

}  // namespace tenon::core
