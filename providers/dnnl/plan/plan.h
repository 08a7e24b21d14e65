#pragma once

#include <cstddef>
#include <memory>
#include <set>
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

struct Step {
  dnnl::primitive primitive;
  std::vector<Binding> bindings;
};

// A subgraph's primitives for one set of shapes. It holds no memory but constants, and a run does
// not change it, so any number of runs may use it at once.
class Plan {
 public:
  Plan(std::vector<Step> steps, std::set<std::shared_ptr<Buffer>> buffers);

  void Run(const KernelContext& context, dnnl::stream& stream) const;

 private:
  // Memory that a run has to find. Temporaries that are never alive together share one place.
  struct Place {
    Buffer::Kind kind;
    size_t bytes;
    size_t index;
  };

  size_t TakePlace(const Buffer& buffer, std::vector<size_t>& vacant);
  void Execute(const dnnl::engine& engine, dnnl::stream& stream,
               const std::vector<void*>& handles) const;
  void RunInHostMemory(const KernelContext& context, dnnl::stream& stream) const;
  void RunInEngineMemory(const KernelContext& context, dnnl::stream& stream) const;

  std::vector<Step> steps_;
  std::set<std::shared_ptr<Buffer>> buffers_;
  std::vector<Place> places_;
  std::unordered_map<const Buffer*, size_t> place_of_;
};

}  // namespace tenon::onednn
