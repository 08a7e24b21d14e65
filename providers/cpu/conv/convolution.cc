// Direct convolution, which is a matrix product for each group, and depthwise convolution, whose
// vectors run along the channels.

#include "providers/cpu/conv/convolution.h"

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/conv/channelwise.h"
#include "providers/cpu/conv/window_rows.h"
#include "providers/cpu/conv/window_spans.h"
#include "providers/cpu/matmul/gemm.h"

namespace tenon::cpu {
namespace {

class Direct final : public Convolution {
 public:
  Direct(Isa isa, const Filter& filter)
      : isa_(isa),
        filter_(filter),
        inputs_(filter.inputs / filter.groups),
        columns_(filter.outputs / filter.groups),
        depth_(filter.taps() * inputs_),
        group_size_(PackedSize(isa, depth_, columns_)) {}

  std::string layout() const override { return Text("direct/", filter_.groups); }
  int64_t packed_size() const override { return filter_.groups * group_size_; }

  // The rows of the packed matrix are ordered by tap, and within a tap by input channel.
  void Pack(const Context& context, const void* weights, float* packed) const override {
    const PanelLayout layout = PanelLayoutOf(isa_);
    const int64_t panels = layout.count(columns_);
    const int64_t taps = filter_.taps();
    const Matrix first_tap = {weights, inputs_, columns_, taps, depth_};
    ParallelItems(context, filter_.groups * panels, depth_ * layout.width, [&](int64_t item) {
      const int64_t group = item / panels;
      for (int64_t tap = 0; tap < taps; ++tap) {
        PackPanel(isa_, first_tap.Advanced(group * columns_ * depth_ + tap), item % panels,
                  packed + group * group_size_, tap * inputs_, depth_);
      }
    });
  }

  bool pads_a_copy() const override { return true; }

  void Run(const Context& context, const ConvolutionRun& run) const override {
    const WindowRows rows(context, filter_, run.window, run.batch, run.input, sizeof(float), 0);
    MultiplyAll(context, filter_.groups, [&](int64_t group) {
      return Product{.rows = rows.count,
                     .columns = columns_,
                     .depth = depth_,
                     .a = static_cast<const float*>(rows.data) + group * inputs_,
                     .a_stride = filter_.inputs,
                     .row_starts = rows.starts,
                     .runs = rows.runs,
                     .b = run.weights + group * group_size_,
                     .c = run.output + group * columns_,
                     .c_stride = filter_.outputs,
                     .epilogue = run.epilogue.From(group * columns_, group * columns_)};
    });
  }

 private:
  Isa isa_;
  Filter filter_;
  int64_t inputs_;  // These four sizes describe one group.
  int64_t columns_;
  int64_t depth_;
  int64_t group_size_;
};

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

std::unique_ptr<Convolution> DirectConvolution(Isa isa, const Filter& filter) {
  return std::make_unique<Direct>(isa, filter);
}

std::unique_ptr<Convolution> DepthwiseConvolution(const Filter& filter) {
  return std::make_unique<Depthwise>(filter);
}

}  // namespace tenon::cpu
