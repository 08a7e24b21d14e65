// JSON output.

#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

using Json = nlohmann::ordered_json;

inline Json ToJson(Shape shape) { return std::vector(shape.begin(), shape.end()); }

// Names in a model need not be valid UTF-8.
inline std::string Dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

inline std::string OperatorOf(const TenonStep& step) {
  return *step.domain == '\0' ? step.op : Text(step.domain, ".", step.op);
}

inline std::string ProviderOf(const TenonStep& step) {
  return *step.provider == '\0' ? "host" : step.provider;
}

}  // namespace tenon::cli
