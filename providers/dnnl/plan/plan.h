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

struct Binding {
  int role;
  Layout layout;
  const Buffer* buffer;
};

// What a step that runs on the host works with: the memory of its bindings, in their order.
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
  // In place of a primitive. Returns false if what the plan assumes does not hold.
  std::function<bool(const HostCall&)> on_host{};
};

// A subgraph's primitives for one set of shapes. It holds no memory but constants, and a run does
// not change it, so any number of runs may use it at once.
class Plan {
 public:
  Plan(std::vector<Step> steps, std::set<std::shared_ptr<Buffer>> buffers);

  // Returns false, with the outputs unfinished, if the data are not as the plan assumes.
  bool Run(const KernelContext& context, dnnl::stream& stream) const;

 private:
  // Memory that a run has to find. Temporaries that are never alive together share one place.
  struct Place {
    Buffer::Kind kind;
    size_t bytes;
    size_t index;
  };

  size_t TakePlace(const Buffer& buffer, std::vector<size_t>& vacant);
  bool Execute(const Context& context, dnnl::stream& stream,
               const std::vector<void*>& handles) const;
  bool RunInHostMemory(const KernelContext& context, dnnl::stream& stream) const;
  bool RunInEngineMemory(const KernelContext& context, dnnl::stream& stream) const;

  std::vector<Step> steps_;
  std::set<std::shared_ptr<Buffer>> buffers_;
  std::vector<Place> places_;
  std::unordered_map<const Buffer*, size_t> place_of_;
};

}  // namespace tenon::onednn
