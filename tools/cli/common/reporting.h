// What the subcommands' reports share: JSON output, and the names shown for a session's steps.

#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

using Json = nlohmann::ordered_json;

inline Json ToJson(Shape shape) { return std::vector(shape.begin(), shape.end()); }

// Serializes JSON, with a final line break. Names in a model need not be valid UTF-8, so invalid
// bytes are replaced. An `indent` of -1 gives a single line.
inline std::string Dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

// Returns the operator with its domain, such as "Relu" or "tenon.Subgraph".
inline std::string OperatorOf(const TenonStep& step) {
  return *step.domain == '\0' ? step.op : Text(step.domain, ".", step.op);
}

// Returns "host" for a step that the executor runs itself, without a provider.
inline std::string ProviderOf(const TenonStep& step) {
  return *step.provider == '\0' ? "host" : step.provider;
}

}  // namespace tenon::cli
