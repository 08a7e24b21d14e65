#include "providers/cpu/conv/convolution.h"

#include <algorithm>
#include <utility>

#include "providers/cpu/conv/window_rows.h"
#include "providers/cpu/matmul/dense_weights.h"

namespace tenon::cpu {
namespace {

class Direct final : public Convolution {
 public:
  Direct(const Filter& filter, SharedWeights weights)
      : filter_(filter), weights_(std::move(weights)) {}

  bool CopiesInput(const Window& window) const override {
    return std::max(std::ranges::max(window.before), std::ranges::max(window.after)) > 0;
  }

  // Pruned weights choose their kernel by the number of rows.
  int64_t BandAlignment(const Window& /*window*/) const override {
    return weights_->HasPanels(kTypicalRows) && weights_->HasPanels(int64_t{1} << 20) ? 1 : 0;
  }

  // Windows overlap, so a format that stages its input does so for each pixel, in place of the
  // plain copy into the padded image.
  void Run(const Context& context, const ConvolutionRun& run) const override {
    const int64_t inputs = filter_.inputs / filter_.groups;
    const int64_t words = filter_.taps() > 1 ? weights_->staging().words : 0;
    if (words == 0) {
      return Multiply(
          context, run, inputs, /*is_staged=*/false,
          {context, run.window, run.batch, filter_.inputs, run.input, sizeof(float), 0});
    }
    const auto stage = [&](int64_t first, int64_t count, void* target) {
      weights_->Stage(run.input + first * filter_.inputs, inputs, count * filter_.groups,
                      static_cast<float*>(target), words);
    };
    Multiply(context, run, words, /*is_staged=*/true,
             {context, run.window, run.batch, filter_.groups * words, stage});
  }

 private:
  // `words` is the size of one group's part of a pixel.
  void Multiply(const Context& context, const ConvolutionRun& run, int64_t words, bool is_staged,
                const PaddedImages& images) const {
    const WindowRows rows(context, filter_, run.window, run.batch, images);
    const int64_t columns = weights_->columns();
    weights_->MultiplyAll(context, filter_.groups, [&](int64_t group) {
      return Product{
          .rows = rows.count,
          .columns = columns,
          .depth = weights_->depth(),
          .a = static_cast<const float*>(rows.data) + group * words,
          .a_stride = filter_.groups * words,
          .row_starts = rows.starts,
          .runs = rows.runs,
          .next_a = rows.data == run.input && filter_.groups == 1 ? run.next_input : nullptr,
          .is_staged = is_staged,
          .matrix = group,
          .c = run.output + group * columns,
          .c_stride = filter_.outputs,
          .epilogue = run.epilogue.From(group * columns, group * columns)};
    });
  }

  Filter filter_;
  SharedWeights weights_;
};

}  // namespace

Dims AxisSteps(const NodeView& node, std::string_view attribute) {
  const Shape values = node.attributes().Ints(attribute);
  return values.empty() ? Dims::Filled(node.input(1).rank() - 2, 1) : Dims(values);
}

Dims OutputSpace(const NodeView& node, Shape guess) {
  Dims space = guess;
  if (node.output(0).rank() != guess.size() + 2) return space;
  const Image output(node.output(0).shape(), node.attributes().Flag("channels_last"));
  for (size_t axis = 0; axis < space.size(); ++axis) {
    if (IsKnown(output.space[axis])) space[axis] = output.space[axis];
  }
  return space;
}

bool HasFiniteWeights(const NodeView& node) {
  const TensorView weights = node.input(1).is_encoded() ? node.input(1).item(0) : node.input(1);
  const auto all_lack = [&]<class Bits>(Bits exponent) {
    const auto* bytes = static_cast<const char*>(weights.data());
    bool found = false;
    for (size_t at = 0, end = weights.bytes(); at < end; at += sizeof(Bits)) {
      Bits bits = 0;
      std::memcpy(&bits, bytes + at, sizeof bits);
      found |= (bits & exponent) == exponent;
    }
    return !found;
  };
  if (weights.type() == kFloat32) return all_lack(uint32_t{0x7F800000});
  return all_lack(weights.type() == kFloat16 ? uint16_t{0x7C00} : uint16_t{0x7F80});
}

const float* RepeatedBias(const Context& context, const float* bias, int64_t channels,
                          int64_t count) {
  if (bias == nullptr || channels >= count) return bias;
  auto* repeated = context.Scratch<float>(count);
  for (int64_t i = 0; i < count; ++i) repeated[i] = bias[i % channels];
  return repeated;
}

std::unique_ptr<Convolution> DirectConvolution(const Filter& filter, SharedWeights weights) {
  return std::make_unique<Direct>(filter, std::move(weights));
}

}  // namespace tenon::cpu
