// Depthwise convolution, with vectors running along the channels.

#include "providers/cpu/conv/convolution.h"
#include "providers/cpu/conv/window_spans.h"
#include "providers/cpu/conv/channelwise.h"
#include "providers/cpu/common/transpose.h"

namespace tenon::cpu {
namespace {

class Depthwise final : public Convolution {
 public:
  explicit Depthwise(const Filter& filter) : channels_(filter.outputs), taps_(filter.taps()) {}

  std::string layout() const override { return "depthwise"; }
  int64_t packed_size() const override { return taps_ * channels_; }

  void Pack(const Context& /*context*/, const void* weights, float* packed) const override {
    TransposeWords(weights, taps_, packed, channels_, taps_, channels_);
  }

  void Run(const Context& context, const ConvolutionRun& run) const override {
    ForEachWindowSpan(context, run.window, run.batch, channels_, [&](const WindowSpan& span) {
      DepthwiseSpan(IsaOf(context), {run.input, run.output, channels_}, span, run.weights,
                    run.epilogue);
    });
  }

 private:
  int64_t channels_;
  int64_t taps_;
};

}  // namespace

std::unique_ptr<Convolution> DepthwiseConvolution(const Filter& filter) {
  return std::make_unique<Depthwise>(filter);
}

}  // namespace tenon::cpu
