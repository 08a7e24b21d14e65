// The operators on sequences. Sequences share their tensors, so most of these copy no data.

#include <algorithm>
#include <memory>
#include <utility>

#include "core/graph/memory_budget.h"
#include "core/ops/hosted.h"
#include "core/ops/hosted/pieces.h"

namespace tenon::core {
namespace {

using Items = Tensor::Items;

void GiveSequence(const HostedRun& run, size_t index, Items items) {
  if (!run.output(index)) return;
  run.Give(index,
           Tensor::Container(TENON_KIND_SEQUENCE, run.output(index).type(), std::move(items)));
}

// Counted from the start, and below `limit`. By default, the last.
ptrdiff_t Position(const HostedRun& run, size_t index, int64_t limit) {
  const int64_t size = run.input(0).count();
  const TensorView given = run.input(index);
  Require(!given || given.count() == 1, "the position should be one value");
  const int64_t position = given ? run.Ints("", index)[0] : limit - 1;
  Require(position >= -size && position < limit, "the position ", position,
          " is out of range for a sequence of ", size);
  return position < 0 ? position + size : position;
}

const Tensor& TensorAt(const Tensor& sequence, size_t position) {
  const Tensor& item = *sequence.items()[position];
  Require(item.kind() == TENON_KIND_TENSOR, "the sequence holds no tensors");
  return item;
}

std::vector<int64_t> SplitSizes(TensorView split, int64_t whole) {
  std::vector<int64_t> sizes = {1};
  if (split && split.type() == kInt32) {
    sizes.assign(split.As<const int32_t>().begin(), split.As<const int32_t>().end());
  } else if (split) {
    sizes.assign(split.As<const int64_t>().begin(), split.As<const int64_t>().end());
  }
  if (!split || split.rank() == 0) {
    const int64_t size = sizes[0];
    Require(size > 0, "the size ", size, " is not positive");
    const Charge pieces(whole / size * sizeof(Tensor));
    sizes.assign(whole / size, size);
    if (whole % size != 0) sizes.push_back(whole % size);
  }
  int64_t left = whole;
  for (const int64_t size : sizes) left = size >= 0 && size <= left ? left - size : -1;
  Require(left == 0, "the sizes ", sizes, " do not add up to ", whole);
  return sizes;
}

}  // namespace

void InferNothing(const HostedLoad& /*load*/) {}

void InferSequenceLength(const HostedLoad& load) { load.node.output()->tensor.SetShape({}); }

void RunSequenceLength(const HostedRun& run) { run.Give(0, Tensor::Scalar(run.input(0).count())); }

void RunSequenceConstruct(const HostedRun& run) {
  Items items;
  for (size_t i = 0; i < run.input_count(); ++i) {
    items.push_back(std::make_shared<Tensor>(run.Take(i)));
  }
  GiveSequence(run, 0, std::move(items));
}

void RunSequenceAt(const HostedRun& run) {
  run.Give(0, TensorAt(run.Take(0), Position(run, 1, run.input(0).count())));
}

void RunSequenceInsert(const HostedRun& run) {
  const size_t position = Position(run, 2, run.input(0).count() + 1);
  run.Give(0, run.Peek(0).WithItem(position, ForKeeping(run.Take(1))));
}

void RunSequenceErase(const HostedRun& run) {
  run.Give(0, run.Peek(0).WithoutItem(Position(run, 1, run.input(0).count())));
}

void RunSplitToSequence(const HostedRun& run) {
  const Tensor whole = run.Take(0);
  const size_t axis = ResolveAxis(run.attributes().Int("axis", 0), whole.rank());
  const bool keeps_axis = run.input(1) || run.attributes().Flag("keepdims", true);
  Items items;
  int64_t first = 0;
  for (const int64_t size : SplitSizes(run.input(1), whole.shape()[axis])) {
    items.push_back(std::make_shared<Tensor>(keeps_axis ? Piece(whole, axis, first, size)
                                                        : Plane(whole, axis, first)));
    first += size;
  }
  GiveSequence(run, 0, std::move(items));
}

void RunConcatFromSequence(const HostedRun& run) {
  const Tensor sequence = run.Take(0);
  Require(sequence.count() > 0, "the sequence is empty");
  std::vector<Tensor> pieces(sequence.count());
  for (size_t i = 0; i < pieces.size(); ++i) pieces[i] = TensorAt(sequence, i);
  const int64_t axis = run.attributes().Int("axis");
  run.Give(0, run.attributes().Flag("new_axis") ? Stack(pieces, axis) : Join(pieces, axis));
}

void InferSequenceMap(const HostedLoad& load) {
  const Node& node = load.node;
  Graph& body = load.body();
  Require(body.inputs.size() == node.inputs.size() && body.outputs.size() == node.outputs.size(),
          "the body should have as many inputs and outputs as the node");
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    const Value* operand = node.inputs[i];
    Require(operand != nullptr && operand->tensor.kind() != TENON_KIND_MAP &&
                !operand->tensor.is_optional(),
            "input ", i, " is no tensor or sequence");
    Tensor& input = body.inputs[i]->tensor;
    input.TypeLike(Tensor(operand->type()));
    input.ForgetShape();
    if (operand->tensor.has_rank()) input.SetShape(operand->shape());
  }
  load.pass->run(body, /*is_trial=*/false);
  for (size_t i = 0; i < body.outputs.size(); ++i) {
    const Tensor& item = body.outputs[i]->tensor;
    Require(item.kind() == TENON_KIND_TENSOR && !item.is_optional(), "output ", i,
            " of the body is no tensor");
    if (node.outputs[i] == nullptr) continue;
    node.outputs[i]->tensor.set_type(body.outputs[i]->type());
    node.outputs[i]->tensor.set_kind(TENON_KIND_SEQUENCE);
  }
}

void RunSequenceMap(const HostedRun& run) {
  const int64_t length = run.input(0).count();
  std::vector<Items> outputs(run.output_count());
  for (int64_t position = 0; position < length; ++position) {
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < run.input_count(); ++i) {
      const Tensor operand = run.Take(i);
      const bool is_sequence = operand.kind() == TENON_KIND_SEQUENCE;
      Require(!is_sequence || operand.count() == length, "the sequences differ in length");
      inputs.push_back(is_sequence ? TensorAt(operand, position) : operand);
    }
    const std::vector<Tensor> results = run.run_body(0, std::move(inputs));
    for (size_t i = 0; i < results.size(); ++i) {
      outputs[i].push_back(std::make_shared<Tensor>(ForKeeping(results[i])));
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) GiveSequence(run, i, std::move(outputs[i]));
}

}  // namespace tenon::core
