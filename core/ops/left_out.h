// Explaining what a model misses in a reduced build. In a full build, nothing is left out.

#pragma once

#include <string>

#include "core/graph/graph.h"
#include "op_reduction/config.h"

namespace tenon::core {

// Types the outputs of a node whose rule was left out, so that what follows can be checked too.
void InferLeftOut(const Node& node);

// The types of a node's operands, as a config would list them.
reduction::Usage UsageOf(const Node& node, std::string_view signature);

class LeftOut {
 public:
  // Takes a node that cannot run. False if the build's config is not the reason.
  bool Add(const Node& node);

  // The config lines that would add those nodes, after a line break and a heading. May be empty.
  std::string Advice() const;

 private:
  reduction::Config missing_;
  TypeSet missing_global_types_;
};

}  // namespace tenon::core
