// NumPy's strings, which have one width and are padded with zeros: bytes in its type "S", and
// UTF-32 in "U". ONNX's strings are UTF-8.

#pragma once

#include <string>
#include <string_view>

#include "tenon/tenon.hpp"

namespace tenon::cli {

// A tensor like `blank`, whose elements are in `data`: `size` bytes each, in the machine's order.
Value FromPaddedStrings(std::string_view data, Value&& blank, size_t size, bool is_utf32);

struct PaddedStrings {
  std::string code;  // Such as "<U5".
  std::string data;
};

// As UTF-32, or as bytes if any string is not UTF-8.
PaddedStrings ToPaddedStrings(const Value& strings);

}  // namespace tenon::cli
