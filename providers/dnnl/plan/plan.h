// A plan is the list of oneDNN primitives that computes a subgraph for one set of input shapes.

#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <tenon/provider.hpp>
#include <unordered_map>
#include <vector>

#include "providers/dnnl/plan/tensor.h"

namespace tenon::onednn {

// Connects a buffer to an argument of a step. `role` is oneDNN's name for it, such as DNNL_ARG_SRC.
struct Binding {
  int role;
  Layout layout;
  const Buffer* buffer;
};

// The arguments of a step that runs on the host: the memory of its bindings, in their order.
struct HostCall {
  std::span<float> Floats(size_t index) const {
    return {reinterpret_cast<float*>(memories[index].data()),
            memories[index].size() / sizeof(float)};
  }

  const Context& context;
  std::vector<std::span<std::byte>> memories;
};

struct Step {
  dnnl::primitive primitive;
  std::vector<Binding> bindings;
  // If set, runs instead of a primitive. Returns false if the data break the plan's assumptions.
  std::function<bool(const HostCall&)> on_host{};
};

// A plan owns no memory except its constants, and a run does not change it, so any number of runs
// may use one plan at the same time.
class Plan {
 public:
  Plan(std::vector<Step> steps, std::set<std::shared_ptr<Buffer>> buffers);

  // Returns false, with the outputs unfinished, if the data break the plan's assumptions.
  bool Run(const KernelContext& context, dnnl::stream& stream) const;

 private:
  // A block of memory that each run must supply: an input, an output or scratch. Temporaries whose
  // lifetimes do not overlap share one allocation.
  struct Allocation {
    Buffer::Kind kind;
    size_t bytes;
    size_t index;
  };

  size_t ChooseAllocation(const Buffer& buffer, std::vector<size_t>& vacant);
  bool Execute(const Context& context, dnnl::stream& stream,
               const std::vector<void*>& handles) const;
  bool RunInHostMemory(const KernelContext& context, dnnl::stream& stream) const;
  bool RunInEngineMemory(const KernelContext& context, dnnl::stream& stream) const;

  std::vector<Step> steps_;
  std::set<std::shared_ptr<Buffer>> buffers_;
  std::vector<Allocation> allocations_;
  std::unordered_map<const Buffer*, size_t> allocation_of_;
};

}  // namespace tenon::onednn
