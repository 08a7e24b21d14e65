// Reads the type lists of a config.

#pragma once

#include <string_view>

#include "core/schema/reduced_config.h"

namespace tenon::reduction {

// By ONNX Runtime's name for it, ONNX's or Tenon's.
ElementType ReadType(std::string_view name);

// Reads the JSON object that `text` starts with, and moves past it. Without a signature, it only
// checks the object.
Types ReadTypes(std::string_view& text, std::string_view signature);

}  // namespace tenon::reduction
