// Runs the operators on sequences, optionals and maps. Sequences share their tensors, so most of
// these operators copy no data. An optional that has a value is represented by that value.

#include <algorithm>
#include <memory>
#include <utility>

#include "core/base/memory_budget.h"
#include "core/executor/hosted/hosted.h"
#include "core/executor/hosted/pieces.h"

namespace tenon::core {
namespace {

using Items = Tensor::Items;

void GiveSequence(const HostedRun& run, size_t index, Items items) {
  if (!run.output(index)) return;
  run.Give(index,
           Tensor::Container(TENON_KIND_SEQUENCE, run.output(index).type(), std::move(items)));
}

// Reads a position in the sequence from an input, and counts it from the start. It must be below
// `limit`. Without that input, it is the last position below `limit`.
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

bool HasValue(TensorView optional) { return optional && optional.kind() != TENON_KIND_NONE; }

}  // namespace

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
  const size_t axis = ResolveAxis(run.attributes().Int("axis"), whole.rank());
  const bool keeps_axis = run.input(1) || run.attributes().Flag("keepdims");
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

void RunOptional(const HostedRun& run) {
  run.Give(0,
           run.input(0) ? run.Take(0) : Tensor::Container(TENON_KIND_NONE, run.output(0).type()));
}

void RunGetElement(const HostedRun& run) {
  Require(HasValue(run.input(0)), "the optional has no value");
  run.Give(0, run.Take(0));
}

void RunHasElement(const HostedRun& run) { run.Give(0, Tensor::Scalar(HasValue(run.input(0)))); }

// Makes a map from labels to scores for each row.
void RunZipMap(const HostedRun& run) {
  const TensorView labels = ZipMapLabels(run.attributes());
  const TensorView scores = run.input(0);
  const int64_t width = labels.count();
  Require((scores.rank() == 1 || scores.rank() == 2) && scores.shape().back() == width,
          "scores of shape ", scores.shape(), " do not fit ", width, " labels");
  Tensor keys(labels.type(), {&width, 1});
  keys.Attach({labels.data()});
  run.Give(0, Tensor::Maps(keys, run.Peek(0)));
}

}  // namespace tenon::core
