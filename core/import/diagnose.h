#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace tenon::core {

// Says what a file is that is no ONNX model, if it is one of the things that get taken for one.
std::string_view Diagnose(std::span<const std::byte> bytes);

}  // namespace tenon::core
