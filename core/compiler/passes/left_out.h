// Explaining what a model misses in a reduced build. In a full build, nothing is left out.

#pragma once

#include <string>

#include "core/compiler/ir/graph.h"
#include "core/schema/reduced_config.h"

namespace tenon::core {

// Gives types to the outputs of a node whose operator was left out, so that the nodes after it can
// be checked too, and one error can name all that is missing.
void InferLeftOut(const Node& node);

// The types of a node's operands, as a config would list them.
reduction::Usage UsageOf(const Node& node, std::string_view signature);

// Collects the nodes that cannot run because the config left out their operators or their types.
class LeftOut {
 public:
  // Notes a node that cannot run. Returns false if the build's config is not the reason.
  bool Add(const Node& node);

  // The lines of a config that would let the noted nodes run, after a line break and a heading. The
  // text is empty if there are none.
  std::string Advice() const;

 private:
  reduction::Config missing_;
  TypeSet missing_global_types_;
};

}  // namespace tenon::core
