// Compiles and runs a subgraph. Compiling packs the weights. A run looks up the plan for its input
// shapes, and on a miss translates the subgraph's nodes into a new plan.

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <tenon/provider.hpp>
#include <tenon/subgraph.hpp>
#include <unordered_map>
#include <utility>
#include <vector>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/node.h"
#include "providers/dnnl/plan/plan_cache.h"
#include "providers/dnnl/threads.h"

namespace tenon::onednn {
namespace {

// The constants that all plans of a subgraph share.
struct Constants {
  TensorsByInput inputs;
  std::vector<TensorsByInput> nodes;
};

Layout LayoutOf(TensorView tensor) { return Plain(tensor.shape(), DataTypeOf(tensor.type())); }

// The values that have been translated and still have readers. A value that is read only once stays
// a pending operation, so that its reader may join it as a post-op.
class Values {
 public:
  Values(const NodeView& subgraph, Builder& builder, TensorsByInput& constants)
      : edges_(subgraph), builder_(builder), constants_(constants) {}

  void Put(TensorView value, Result result) {
    const size_t uses = edges_.UseCount(value);
    if (uses > 1) result = builder_.Finish(std::move(result));
    live_.emplace(value.get(), Live{std::move(result), uses});
  }

  // The last read removes the value, so that its reader may accumulate into the value's buffer.
  Result Take(TensorView value) {
    if (const std::optional<size_t> index = edges_.InputIndex(value)) return Input(value, *index);
    Live& live = live_.at(value.get());
    if (--live.uses_left > 0) return live.result;
    return std::move(live_.extract(value.get()).mapped().result);
  }

 private:
  struct Live {
    Result result;
    size_t uses_left;
  };

  Tensor Input(TensorView value, size_t index) {
    TensorsByInput& known = value.is_constant() ? constants_ : inputs_;
    if (!known.contains(index)) {
      known.emplace(index, value.is_constant() ? builder_.Borrow(LayoutOf(value), value.data())
                                               : Builder::Input(LayoutOf(value), index));
    }
    return known.at(index);
  }

  SubgraphEdges edges_;
  Builder& builder_;
  TensorsByInput& constants_;
  TensorsByInput inputs_;
  std::unordered_map<const TenonTensor*, Live> live_;
};

class RunningNode : public Node {
 public:
  RunningNode(const NodeView& view, Builder& builder, TensorsByInput& cache, Values& values)
      : Node(view, builder, cache), values_(values) {}

 private:
  Result Fetch(TensorView operand, Shape /*hint*/) override { return values_.Take(operand); }

  Values& values_;
};

// Translates a subgraph with a run's shapes into a plan. With `may_assume`, the plan is faster, but
// gives up on a NaN or a very large value. See plan/bounds.h.
std::shared_ptr<const Plan> MakePlan(const KernelContext& context, dnnl::stream& stream,
                                     Constants& constants, bool may_assume) {
  Builder builder(context, &stream, may_assume);
  Values values(context, builder, constants.inputs);
  for (size_t i = 0; i < context.body_count(); ++i) {
    RunningNode node(context.body(i), builder, constants.nodes[i], values);
    const TensorView output = node.output(0);
    values.Put(output, output.count() == 0 ? Builder::Temporary(LayoutOf(output))
                                           : builder.Reshape(Translate(node), output.shape()));
  }
  // Finish every output before marking any, so that no later operation accumulates in place into a
  // buffer that has become an output.
  std::vector<Tensor> outputs;
  outputs.reserve(context.output_count());
  for (size_t i = 0; i < context.output_count(); ++i) {
    outputs.push_back(builder.Finish(values.Take(context.output(i))));
  }
  for (size_t i = 0; i < outputs.size(); ++i) builder.Output(outputs[i], i);
  return builder.Build();
}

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
    const SubgraphEdges edges(context);
    for (size_t i = 0; i < context.body_count(); ++i) {
      const NodeView node = context.body(i);
      const TensorView weights = node.input(1);
      const std::optional<size_t> index = edges.InputIndex(weights);
      // The host may free the original of packed weights, so they must have no other reader.
      if (!index || !weights.is_constant() || edges.UseCount(weights) > 1 || !HasWeights(node)) {
        continue;
      }
      if (const std::optional<Packing> packing = PackingOf(context, node)) {
        constants_.nodes[i].emplace(1, Pack(context, builder, *index, *packing));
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
