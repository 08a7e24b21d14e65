#include "providers/cpu/conv/tap_by_tap.h"

#include <algorithm>
#include <utility>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/conv/window_rows.h"
#include "providers/cpu/matmul/dense_weights.h"
#include "providers/cpu/matmul/rounded_weights.h"

namespace tenon::cpu {
namespace {

// Along one axis, output i reads the input i + offset. Returns the first output for which that is
// inside the image, and the number of such outputs.
std::pair<int64_t, int64_t> OutputsInside(int64_t offset, int64_t inputs, int64_t outputs) {
  const int64_t first = std::max<int64_t>(-offset, 0);
  return {first, std::max<int64_t>(std::min(inputs - offset, outputs) - first, 0)};
}

class TapByTap final : public Convolution {
 public:
  explicit TapByTap(SharedWeights weights) : weights_(std::move(weights)) {}

  int64_t BandAlignment(const Window& /*window*/) const override { return 0; }

  void Run(const Context& context, const ConvolutionRun& run) const override {
    const int64_t channels = weights_->columns();
    const int64_t pixels = run.batch * ElementCount(run.window.output);
    const Epilogue& epilogue = run.epilogue;
    ParallelItems(context, pixels, channels, [&](int64_t pixel) {
      for (int64_t c = 0, i = pixel * channels; c < channels; ++c, ++i) {
        run.output[i] = (epilogue.bias != nullptr ? epilogue.bias[c] : 0) +
                        (epilogue.residual != nullptr ? epilogue.residual[i] : 0);
      }
    });
    ForEachWithOwnScratch(context, ElementCount(run.window.kernel),
                          [&](int64_t tap, const Context& own) { AddTap(own, run, tap); });
    ActivateAll(context, epilogue.activation, run.output, run.output, pixels * channels);
  }

 private:
  void AddTap(const Context& context, const ConvolutionRun& run, int64_t tap) const {
    const Window& window = run.window;
    const int64_t channels = weights_->columns();
    const auto steps_of = [&](Shape space, int64_t pixel) {
      Dims shape = {run.batch};
      shape.append(space);
      shape.push_back(pixel);
      return Strides(shape);
    };
    const Dims input_steps = steps_of(window.input, weights_->depth());
    const Dims output_steps = steps_of(window.output, channels);
    const Dims tap_steps = Strides(window.kernel);
    Dims box = {run.batch};
    int64_t first_input = 0;
    int64_t first_output = 0;
    for (size_t axis = 0; axis < window.input.size(); ++axis) {
      const int64_t offset = tap / tap_steps[axis] % window.kernel[axis] * window.dilations[axis] -
                             window.before[axis];
      const auto [first, count] = OutputsInside(offset, window.input[axis], window.output[axis]);
      box.push_back(count);
      first_input += (first + offset) * input_steps[axis + 1];
      first_output += first * output_steps[axis + 1];
    }
    const int64_t rows = ElementCount(box);
    if (rows == 0) return;
    auto* starts = context.Scratch<int64_t>(2 * rows);
    int64_t* targets = starts + rows;
    GridOffsets(box, input_steps, starts);
    GridOffsets(box, output_steps, targets);
    Product product =
        weights_->Times(run.input + first_input, rows, context.Scratch<float>(rows * channels));
    product.row_starts = starts;
    product.matrix = tap;
    weights_->Multiply(context, product);
    ParallelItems(context, rows, channels, [&](int64_t row) {
      float* sums = run.output + first_output + targets[row];
      const float* shares = product.c + row * channels;
      for (int64_t c = 0; c < channels; ++c) sums[c] += shares[c];
    });
  }

  SharedWeights weights_;  // A matrix for each tap.
};

}  // namespace

bool SuitsTapByTap(const Context& context, const Filter& filter) {
  // A tap must be deep enough to repay adding its results to the others'.
  constexpr int64_t kLeastInputs = 32;
  // Beyond this share of taps inside the image, Winograd's algorithm is faster.
  constexpr double kMostInside = 0.6;
  constexpr int64_t kUsualSize = 64;
  const size_t rank = filter.kernel.size();
  const Shape pads = context.attributes().Ints("pads");
  const Dims dilations = AxisSteps(context, "dilations");
  const auto is_small = [](int64_t value) { return value >= 0 && value <= INT32_MAX; };
  if (filter.groups != 1 || filter.inputs < kLeastInputs || filter.outputs == 0 ||
      pads.size() != 2 * rank || dilations.size() != rank || !std::ranges::all_of(pads, is_small) ||
      !std::ranges::all_of(dilations, is_small) ||
      !SameShape(AxisSteps(context, "strides"), Dims::Filled(rank, 1)) || RoundsToInt16(context)) {
    return false;
  }
  const Dims space = OutputSpace(context, Dims::Filled(rank, kUsualSize));
  double inside = 1;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t taps = filter.kernel[axis];
    const int64_t inputs =
        space[axis] + (taps - 1) * dilations[axis] - pads[axis] - pads[rank + axis];
    int64_t count = 0;
    for (int64_t k = 0; k < taps; ++k) {
      count += OutputsInside(k * dilations[axis] - pads[axis], inputs, space[axis]).second;
    }
    inside *= static_cast<double>(count) / static_cast<double>(taps * space[axis]);
  }
  // On an image of a few pixels, reading the weights is all that takes time.
  return inside < kMostInside && ElementCount(space) >= 8 * kTileRows;
}

std::unique_ptr<Convolution> TapByTapConvolution(const Packer& packer, const Filter& filter) {
  const int64_t taps = filter.taps();
  return std::make_unique<TapByTap>(PackDense(
      packer, {.layout = "tap by tap",
               .piece = {nullptr, filter.inputs, filter.outputs, taps, filter.inputs * taps},
               .count = taps,
               .matrix_stride = 1,
               .must_be_lossless = true}));
}

}  // namespace tenon::cpu
