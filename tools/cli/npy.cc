#include "tools/cli/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <utility>

#include "tenon/geometry.hpp"
#include "tools/cli/elements.h"

namespace tenon::cli {
namespace {

constexpr std::pair<std::string_view, ElementType> kTypes[] = {
    {"f2", kFloat16}, {"f4", kFloat32}, {"f8", kFloat64},   {"i1", kInt8},        {"i2", kInt16},
    {"i4", kInt32},   {"i8", kInt64},   {"u1", kUint8},     {"u2", kUint16},      {"u4", kUint32},
    {"u8", kUint64},  {"b1", kBool},    {"c8", kComplex64}, {"c16", kComplex128},
};

std::string_view SkipAny(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// The header is a Python dict. This returns it from the start of one key's value.
std::string_view Field(std::string_view header, std::string_view key) {
  const size_t position = header.find(key);
  Require(position != std::string_view::npos, "the .npy header has no ", key);
  return SkipAny(header.substr(position + key.size()), "'\": ");
}

Dims ParseShape(std::string_view text) {
  Require(text.starts_with('('), "the .npy header has a malformed shape");
  Dims shape;
  for (text = SkipAny(text, "( "); !text.starts_with(')');) {
    int64_t dim = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), dim);
    Require(error == std::errc() && dim >= 0, "the .npy header has a malformed shape");
    shape.push_back(dim);
    text = SkipAny(text.substr(end - text.data()), "L, ");
  }
  return shape;
}

void CopyFromFortranOrder(std::string_view source, Shape shape, size_t size, char* target) {
  const Dims strides = Strides(shape);
  for (int64_t i = 0; i < ElementCount(shape); ++i) {
    int64_t position = 0;
    int64_t rest = i;
    for (size_t axis = 0; axis < shape.size(); rest /= shape[axis++]) {
      position += rest % shape[axis] * strides[axis];
    }
    std::memcpy(target + position * size, &source[i * size], size);
  }
}

}  // namespace

Value ParseNpy(std::string_view bytes) {
  const auto take = [&](size_t count) {
    Require(count <= bytes.size(), "the .npy file is truncated");
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  };
  const char version = take(kNpyMagic.size() + 2)[kNpyMagic.size()];
  Require(version >= 1 && version <= 3, "version ", version,
          " of the .npy format is not supported");
  uint32_t header_size = 0;
  std::ranges::copy(take(version == 1 ? 2 : 4), reinterpret_cast<char*>(&header_size));
  const std::string_view header = take(header_size);

  std::string_view code = Field(header, "descr");
  code = code.substr(0, code.find_first_of("'\""));
  const auto* known = std::ranges::find(kTypes, SkipAny(code, "<>|="),
                                        [](const auto& entry) { return entry.first; });
  Require(known != std::end(kTypes), "NumPy's type \"", code, "\" is not supported");
  const ElementType type = known->second;
  const size_t size = Bits(type) / 8;
  const Dims shape = ParseShape(Field(header, "shape"));
  auto expected = static_cast<double>(size);
  for (const int64_t dim : shape) expected *= static_cast<double>(dim);
  Require(expected == static_cast<double>(bytes.size()),
          "the .npy file is truncated or damaged: ", bytes.size(), " bytes are not ", type, " ",
          shape);

  Value value = Value::Allocate(type, shape);
  const std::span data(static_cast<char*>(value.view().data()), bytes.size());
  if (Field(header, "fortran_order").starts_with("True")) {
    CopyFromFortranOrder(bytes, shape, size, data.data());
  } else {
    std::ranges::copy(bytes, data.begin());
  }
  const size_t word = known->first.starts_with('c') ? size / 2 : size;
  for (size_t i = 0; code.starts_with('>') && i < data.size(); i += word) {
    std::ranges::reverse(data.subspan(i, word));
  }
  if (type == kBool) std::ranges::replace_if(data, [](char byte) { return byte != 0; }, 1);
  return value;
}

std::string FormatNpy(const Value& value) {
  const auto* known =
      std::ranges::find(kTypes, value.type(), [](const auto& entry) { return entry.second; });
  if (known == std::end(kTypes) || value.kind() != TENON_KIND_TENSOR) {
    Fail(TENON_UNSUPPORTED, "a .npy file cannot hold ", Description(value));
  }
  std::string header = Text("{'descr': '", Bits(value.type()) == 8 ? "|" : "<", known->first,
                            "', 'fortran_order': False, 'shape': (");
  for (const int64_t dim : value.shape()) header += Text(dim, ", ");
  header += ")}";
  // The data starts at a multiple of 64, after ten bytes, the header and a line break.
  header.append(63 - (10 + header.size()) % 64, ' ');
  header += '\n';
  std::string bytes(kNpyMagic);
  bytes += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  bytes += header;
  return bytes.append(static_cast<const char*>(value.view().data()), value.view().bytes());
}

}  // namespace tenon::cli
