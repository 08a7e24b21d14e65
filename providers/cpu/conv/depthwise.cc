// Convolutions that are too narrow for a matrix product, computed by depthwise_row.h.
//
// Two cases first copy the image. If a group has several outputs for each input, the copy repeats
// its inputs as often. If a pixel has fewer channels than a vector, the copy is padded, and a
// vector then holds several adjacent pixels.

#include "providers/cpu/conv/depthwise.h"

#include <algorithm>
#include <vector>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/conv/window_rows.h"
#include "providers/cpu/matmul/gemm_panel.h"

namespace tenon::cpu {
namespace {

// Lists the kernel rows that lie inside the image, for the output row `index` of the whole batch.
// `row_size` is the number of floats in a row of the image.
void FindKernelRows(const Window& window, int64_t index, int64_t row_size,
                    std::vector<KernelRow>& rows) {
  rows.assign(1, {0, 0});
  int64_t tap_step = window.kernel.back();
  for (size_t axis = window.input.size() - 1; axis-- > 0;) {
    const int64_t origin = index % window.output[axis] * window.strides[axis] - window.before[axis];
    const int64_t inner = std::ssize(rows);
    for (int64_t k = 0; k < window.kernel[axis]; ++k) {
      const int64_t position = origin + k * window.dilations[axis];
      for (int64_t i = 0; i < inner && position >= 0 && position < window.input[axis]; ++i) {
        rows.push_back({rows[i].input + position * row_size, rows[i].tap + k * tap_step});
      }
    }
    rows.erase(rows.begin(), rows.begin() + inner);
    index /= window.output[axis];
    row_size *= window.input[axis];
    tap_step *= window.kernel[axis];
  }
  for (KernelRow& row : rows) row.input += index * row_size;
}

class Depthwise final : public Convolution {
 public:
  Depthwise(const Packer& packer, size_t input, const std::string& layout, const Filter& filter,
            LaneWeights::Source source)
      : lanes_(PanelLayoutOf(IsaOf(packer.context())).lanes),
        inputs_(filter.inputs),
        channels_(filter.outputs),
        weights_(packer, input, layout, channels_, inputs_ / filter.groups, filter.taps(), source) {
  }

  bool CopiesInput(const Window& /*window*/) const override {
    return channels_ < lanes_ || inputs_ < channels_;
  }

  void Run(const Context& context, const ConvolutionRun& run) const override {
    if (!CopiesInput(run.window)) return RunRows(context, run);
    const auto write = [&](int64_t first, int64_t count, void* target) {
      Repeat(run.input + first * inputs_, count * inputs_, static_cast<float*>(target));
    };
    const PaddedImages images(context, run.window, run.batch, channels_, write);
    Window padded = run.window;
    for (size_t axis = 0; axis < padded.input.size(); ++axis) {
      padded.input[axis] += padded.before[axis] + padded.after[axis];
      padded.before[axis] = padded.after[axis] = 0;
    }
    Epilogue epilogue = run.epilogue;
    epilogue.bias = RepeatedBias(context, epilogue.bias, channels_, lanes_);
    RunRows(context,
            {padded, run.batch, static_cast<const float*>(images.data), run.output, epilogue});
  }

 private:
  // Copies `count` inputs, and repeats each group until it has as many as it has outputs.
  void Repeat(const float* source, int64_t count, float* target) const {
    const int64_t group = weights_.group;
    const int64_t wide = channels_ / inputs_ * group;
    if (wide == group) return static_cast<void>(std::copy_n(source, count, target));
    const int64_t groups = count / group;
    for (int64_t i = 0; i < wide; ++i) {
      const float* from = source + i % group;
      for (int64_t g = 0; g < groups; ++g) target[g * wide + i] = from[g * group];
    }
  }

  void RunRows(const Context& context, const ConvolutionRun& run) const {
    constexpr int64_t kTaskVectors = 256;
    const Window& window = run.window;
    const int64_t width = window.output.back();
    const int64_t stride = window.strides.back();
    const int64_t joined = stride == 1 ? std::max<int64_t>(lanes_ / channels_, 1) : 1;
    const int64_t piece = kTaskVectors * joined;
    const int64_t pieces = CeilDiv(width, piece);
    const int64_t rows = run.batch * ElementCount(window.output) / std::max<int64_t>(width, 1);
    const int64_t row_size = window.input.back() * channels_;
    const int64_t cost = std::min(piece, width) * channels_ * weights_.group;
    ParallelRanges(context, rows * pieces, cost, [&](int64_t begin, int64_t end) {
      std::vector<KernelRow> kernel_rows;
      // Computes `count` times `pixels` outputs, from the column x of an output row on.
      const auto convolve = [&](int64_t row, int64_t x, int64_t count, int64_t pixels) {
        const int64_t element = (row * width + x) * channels_;
        ConvolveRow(IsaOf(context), weights_,
                    {.input = run.input,
                     .kernel_rows = kernel_rows,
                     .kernel_width = window.kernel.back(),
                     .first = (x * stride - window.before.back()) * channels_,
                     .end = row_size,
                     .tap_step = window.dilations.back() * channels_,
                     .window_step = joined * stride * channels_,
                     .count = count,
                     .channels = pixels * channels_,
                     .output = run.output + element,
                     .output_step = joined * channels_,
                     .epilogue = run.epilogue.From(0, element)});
      };
      for (int64_t task = begin; task < end; ++task) {
        const int64_t row = task / pieces;
        const int64_t x = task % pieces * piece;
        const int64_t count = std::min(piece, width - x);
        const int64_t rest = count % joined;
        FindKernelRows(window, row, row_size, kernel_rows);
        convolve(row, x, count / joined, joined);
        if (rest > 0) convolve(row, x + count - rest, 1, rest);
      }
    });
  }

  int64_t lanes_;
  int64_t inputs_;
  int64_t channels_;
  LaneWeights weights_;
};

}  // namespace

bool SuitsDepthwise(const Context& context, const Filter& filter) {
  const int64_t lanes = PanelLayoutOf(IsaOf(context)).lanes;
  const int64_t inputs = filter.inputs / filter.groups;
  const int64_t outputs = filter.outputs / filter.groups;
  if (inputs == 0 || outputs == 0 || lanes % inputs != 0 || outputs % inputs != 0) return false;
  const Shape strides = context.attributes().Ints("strides");
  const bool is_strided = !strides.empty() && strides.back() != 1;
  if (filter.groups == 1) return 2 * outputs <= lanes && !is_strided;
  // A product whose columns fill a vector loses only if the windows share most of their pixels.
  return outputs < lanes || inputs == 1 || (outputs == inputs && !is_strided);
}

std::unique_ptr<Convolution> DepthwiseConvolution(const Packer& packer, size_t input,
                                                  const std::string& layout, const Filter& filter,
                                                  LaneWeights::Source source) {
  return std::make_unique<Depthwise>(packer, input, layout, filter, source);
}

}  // namespace tenon::cpu
