#include "providers/dnnl/subgraph.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "providers/dnnl/plan/plan_cache.h"
#include "providers/dnnl/threads.h"
#include "providers/dnnl/translation.h"
#include "providers/dnnl/trial.h"

namespace tenon::onednn {
namespace {

// The key of a run's plan: the shapes of the inputs, and the values of the int64 inputs. An int64
// input can only be a shape or a list of axes, so the plan depends on its values.
PlanCache::Key KeyOf(const KernelContext& context) {
  PlanCache::Key key;
  for (size_t i = 0; i < context.input_count(); ++i) {
    const TensorView input = context.input(i);
    if (input.is_constant()) continue;
    key.insert(key.end(), input.shape().begin(), input.shape().end());
    if (input.type() != kInt64) continue;
    for (const int64_t value : input.As<const int64_t>()) key.push_back(value);
  }
  return key;
}

// The layout name for PrepareContext::Pack. Two packings have the same name only if they produce
// the same bytes.
std::string NameOf(const Packing& packing) {
  std::string name;
  for (const Layout& layout : {packing.view, packing.wanted}) {
    name += Text(static_cast<int>(layout.get_data_type()), Shape(layout.get_dims()),
                 Shape(layout.get_strides()), Shape(layout.get_inner_blks()),
                 Shape(layout.get_inner_idxs()));
  }
  return name;
}

class Subgraph {
 public:
  explicit Subgraph(const PrepareContext& context)
      : engine_(context.provider<const Engine>()), plans_(engine_.shape_capacity()) {
    constants_.nodes.resize(context.body_count());
    Stream stream(context, engine_.get());
    Builder builder(context, &stream.get());
    const Edges edges(context);
    for (size_t i = 0; i < context.body_count(); ++i) {
      const NodeView node = context.body(i);
      const TensorView weights = node.input(1);
      // The host may free the original of packed weights, so they must have no other reader.
      if (!weights || !weights.is_constant() || edges.readers.at(weights.get()) > 1 ||
          !HasWeights(node)) {
        continue;
      }
      if (const std::optional<Packing> packing = PackingOf(context, node)) {
        constants_.nodes[i].emplace(
            1, Pack(context, builder, edges.inputs.at(weights.get()), *packing));
      }
    }
  }

  void Run(const KernelContext& context) {
    Stream stream(context, engine_.get());
    const PlanCache::Key key = KeyOf(context);
    for (const bool may_assume : {true, false}) {
      const auto make = [&] { return MakePlan(context, stream.get(), constants_, may_assume); };
      if (plans_.Get(key, may_assume, make)->Run(context, stream.get())) return;
    }
  }

 private:
  static bool HasWeights(const NodeView& node) {
    const std::string_view op = node.op();
    return node.domain().empty() && (op.starts_with("Conv") || op == "Gemm" || op == "MatMul");
  }

  Tensor Pack(const PrepareContext& context, Builder& builder, size_t index,
              const Packing& packing) const {
    const Tensor view = builder.Borrow(packing.view, context.input(index).data());
    if (!engine_.uses_host_memory()) {
      // Packing zero bytes tells the host that it may free the original.
      context.Pack<char>(index, "in the engine's memory", 0, [](char*) {});
      return builder.Pack(view, packing.wanted);
    }
    const auto bytes = static_cast<int64_t>(packing.wanted.get_size());
    const auto fill = [&](char* memory) { builder.Pack(view, packing.wanted, memory); };
    return builder.Borrow(packing.wanted, context.Pack<char>(index, NameOf(packing), bytes, fill));
  }

  const Engine& engine_;
  Constants constants_;
  PlanCache plans_;
};

}  // namespace

Kernel Compile(PrepareContext& context) {
  return {
      [subgraph = std::make_shared<Subgraph>(context)](KernelContext& run) { subgraph->Run(run); }};
}

}  // namespace tenon::onednn
