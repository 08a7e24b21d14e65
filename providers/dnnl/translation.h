// From a subgraph with its shapes to a plan.

#pragma once

#include <cstddef>
#include <memory>
#include <tenon/provider.hpp>
#include <unordered_map>
#include <vector>

#include "providers/dnnl/node.h"

namespace tenon::onednn {

struct Edges {
  explicit Edges(const NodeView& subgraph);

  std::unordered_map<const TenonTensor*, size_t> inputs;  // Their numbers.
  std::unordered_map<const TenonTensor*, int> readers;    // Being an output counts as one.
};

// What all plans of a subgraph share.
struct Constants {
  Kept inputs;
  std::vector<Kept> nodes;
};

// A plan that may assume is faster, but gives up on data that are not ordinary. See plan/bounds.h.
std::shared_ptr<const Plan> MakePlan(const KernelContext& context, dnnl::stream& stream,
                                     Constants& constants, bool may_assume);

}  // namespace tenon::onednn
