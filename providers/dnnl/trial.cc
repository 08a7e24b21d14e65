// Translates a single node on trial, while the model loads, to learn which implementation and which
// layout of the weights oneDNN would choose.

#include <algorithm>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/threads.h"

namespace tenon::onednn {
namespace {

// The guess for a size that is not known while the model loads.
constexpr int64_t kTypicalSize = 32;

class Trial : public Node {
 public:
  using Node::Node;

  // Translates the node, unless its output is empty.
  void Run() {
    if (std::ranges::count(output(0).shape(), 0) == 0) builder().Finish(Translate(*this));
  }

 private:
  Result Fetch(TensorView operand, Shape hint) override {
    const Layout layout = Plain(GuessShape(operand.shape(), hint), DataTypeOf(operand.type()));
    return operand.is_constant() ? builder().Borrow(layout, operand.data())
                                 : builder().Input(layout, 0);
  }
};

void CheckOperand(const Engine& engine, TensorView operand) {
  if (!operand) return;
  if (!operand.has_rank()) Decline("the rank of \"", operand.name(), "\" is not known");
  if (operand.rank() > DNNL_MAX_NDIMS) Decline("oneDNN has at most ", DNNL_MAX_NDIMS, " axes");
  if (!engine.Has(operand.type())) Decline("the device does not compute in ", operand.type());
}

}  // namespace

Dims GuessShape(Shape shape, Shape hint) {
  Dims guess = shape;
  for (size_t back = 1; back <= shape.size(); ++back) {
    int64_t& size = guess[shape.size() - back];
    if (!IsKnown(size) && back <= hint.size()) size = hint[hint.size() - back];
    if (!IsKnown(size)) size = kTypicalSize;
  }
  return guess;
}

void CheckOperands(PrepareContext& context) {
  const auto& engine = context.provider<const Engine>();
  for (size_t i = 0; i < context.input_count(); ++i) CheckOperand(engine, context.input(i));
  CheckOperand(engine, context.output(0));
  for (size_t i = 1; i < context.output_count(); ++i) {
    if (context.output(i)) Decline("oneDNN does not compute output ", i);
  }
}

void CheckSpeed(PrepareContext& context) {
  CheckOperands(context);
  const ThreadCount threads(context);
  Builder builder(context, /*stream=*/nullptr);
  TensorsByInput cache;
  try {
    Trial(context, builder, cache).Run();
  } catch (const Error& error) {
    if (error.code() != TENON_INVALID_ARGUMENT) throw;
    Decline("too few sizes are known to tell what oneDNN would run");
  }
  if (builder.needs_reference()) Decline("oneDNN has only a slow reference implementation of this");
}

std::optional<Packing> PackingOf(const Context& context, const NodeView& node) {
  Builder builder(context, /*stream=*/nullptr);
  TensorsByInput cache;
  Trial(node, builder, cache).Run();
  if (!cache.contains(1)) return std::nullopt;
  const Buffer& weights = *cache.at(1).buffer;
  if (weights.handle != node.input(1).data() || weights.copies.empty()) return std::nullopt;
  return Packing{weights.copies.front().from, weights.copies.front().to};
}

}  // namespace tenon::onednn
