// The two configurations that `tenon compare` runs, and what its two modes measure of them.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "tenon/tenon.hpp"

namespace tenon::cli {

struct Side {
  std::string label;
  SessionOptions options;
};

// Returns the side to check, and then the side that is trusted as the reference.
std::pair<Side, Side> SidesOf(const SessionOptions& given);

// The step that computes a value.
struct Producer {
  size_t order;  // The value's position in execution order.
  size_t step;   // This is the same for all outputs of a step.
  std::string op;
  std::string node;
  std::string provider;
};

// Maps the model's name for each value to the step that produces the value. Values inside a
// provider's subgraph are included, since a fault could be anywhere in the subgraph. Values inside
// other fused groups are left out, since requesting one as an output would undo the fusion.
std::map<std::string, Producer> ProducersOf(const Session& session);

// The norm of the difference over the norm of the expected value. Elements that are equal, or are
// both NaN, do not count as different. Returns nothing unless both are numbers of one type and
// shape.
std::optional<double> RelativeError(const Value& actual, const Value& expected);

}  // namespace tenon::cli
