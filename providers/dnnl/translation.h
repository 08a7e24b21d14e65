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

// The constants that all plans of a subgraph share.
struct Constants {
  TensorsByInput inputs;
  std::vector<TensorsByInput> nodes;
};

// Translates a subgraph with a run's shapes into a plan. With `may_assume`, the plan is faster, but
// gives up on a NaN or a very large value. See plan/bounds.h.
std::shared_ptr<const Plan> MakePlan(const KernelContext& context, dnnl::stream& stream,
                                     Constants& constants, bool may_assume);

}  // namespace tenon::onednn
