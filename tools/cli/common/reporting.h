// JSON output.

#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tenon/types.hpp"

namespace tenon::cli {

using Json = nlohmann::ordered_json;

inline Json ToJson(Shape shape) { return std::vector(shape.begin(), shape.end()); }

// Names in a model need not be valid UTF-8.
inline std::string Dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tenon::cli
