// Direct convolution, which is a matrix product for each group, and depthwise convolution, whose
// vectors run along the channels.

#include "providers/cpu/conv/convolution.h"

#include <utility>

#include "providers/cpu/common/strided.h"
#include "providers/cpu/conv/channelwise.h"
#include "providers/cpu/conv/window_rows.h"
#include "providers/cpu/conv/window_spans.h"

namespace tenon::cpu {
namespace {

class Direct final : public Convolution {
 public:
  Direct(const Filter& filter, SharedWeights weights)
      : filter_(filter), weights_(std::move(weights)) {}

  bool pads_a_copy() const override { return true; }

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
      return Product{.rows = rows.count,
                     .columns = columns,
                     .depth = weights_->depth(),
                     .a = static_cast<const float*>(rows.data) + group * words,
                     .a_stride = filter_.groups * words,
                     .row_starts = rows.starts,
                     .runs = rows.runs,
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

class Depthwise final : public Convolution {
 public:
  Depthwise(const Packer& packer, const Filter& filter) : channels_(filter.outputs) {
    const int64_t taps = filter.taps();
    weights_ = packer.Pack(1, "depthwise", taps * channels_, [&](float* packed) {
      TransposeWords(packer.context().input(1).data(), taps, packed, channels_, taps, channels_);
    });
  }

  void Run(const Context& context, const ConvolutionRun& run) const override {
    ForEachWindowSpan(context, run.window, run.batch, channels_, [&](const WindowSpan& span) {
      DepthwiseSpan(IsaOf(context), {run.input, run.output, channels_}, span, weights_,
                    run.epilogue);
    });
  }

 private:
  int64_t channels_;
  const float* weights_;
};

}  // namespace

std::unique_ptr<Convolution> DirectConvolution(const Filter& filter, SharedWeights weights) {
  return std::make_unique<Direct>(filter, std::move(weights));
}

std::unique_ptr<Convolution> DepthwiseConvolution(const Packer& packer, const Filter& filter) {
  return std::make_unique<Depthwise>(packer, filter);
}

}  // namespace tenon::cpu
