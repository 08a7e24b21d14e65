#include "providers/dnnl/translation.h"

#include <utility>

#include "providers/dnnl/kernels.h"

namespace tenon::onednn {
namespace {

Layout LayoutOf(TensorView tensor) { return Plain(tensor.shape(), DataTypeOf(tensor.type())); }

// The values that are still to be read. One with a single reader stays an operation until then.
class Values {
 public:
  Values(const NodeView& subgraph, Builder& builder, TensorsByInput& constants)
      : edges_(subgraph), builder_(builder), constants_(constants) {}

  void Put(TensorView value, Result result) {
    if (edges_.readers[value.get()] > 1) result = builder_.Finish(std::move(result));
    results_.emplace(value.get(), std::move(result));
  }

  Result Take(TensorView value) {
    const auto input = edges_.inputs.find(value.get());
    if (input != edges_.inputs.end()) return Input(value, input->second);
    if (--edges_.readers.at(value.get()) > 0) return results_.at(value.get());
    return std::move(results_.extract(value.get()).mapped());
  }

 private:
  Tensor Input(TensorView value, size_t index) {
    TensorsByInput& known = value.is_constant() ? constants_ : inputs_;
    if (!known.contains(index)) {
      known.emplace(index, value.is_constant() ? builder_.Borrow(LayoutOf(value), value.data())
                                               : Builder::Input(LayoutOf(value), index));
    }
    return known.at(index);
  }

  Edges edges_;
  Builder& builder_;
  TensorsByInput& constants_;
  TensorsByInput inputs_;
  std::unordered_map<const TenonTensor*, Result> results_;
};

class RunningNode : public Node {
 public:
  RunningNode(const NodeView& view, Builder& builder, TensorsByInput& cache, Values& values)
      : Node(view, builder, cache), values_(values) {}

 private:
  Result Fetch(TensorView operand, Shape /*hint*/) override { return values_.Take(operand); }

  Values& values_;
};

}  // namespace

Edges::Edges(const NodeView& subgraph) {
  for (size_t i = 0; i < subgraph.input_count(); ++i) inputs[subgraph.input(i).get()] = i;
  for (size_t i = 0; i < subgraph.output_count(); ++i) ++readers[subgraph.output(i).get()];
  for (size_t i = 0; i < subgraph.body_count(); ++i) {
    const NodeView node = subgraph.body(i);
    for (size_t j = 0; j < node.input_count(); ++j) ++readers[node.input(j).get()];
  }
}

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

}  // namespace tenon::onednn
