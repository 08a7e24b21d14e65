#include "providers/cpu/conv/winograd.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "providers/cpu/common/halves.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/conv/winograd_tile.h"
#include "providers/cpu/matmul/dense_weights.h"
#include "providers/cpu/matmul/half_weights.h"
#include "providers/cpu/matmul/rounded_weights.h"

namespace tenon::cpu {
namespace {

// Returns whether all weights are multiples of 1/256, as in filters that count or blur. Direct
// convolution gives exact sums for such weights, and a model may compare or round those sums, so
// Winograd's algorithm must not be used.
bool AreCoarseWeights(const Context& context) {
  constexpr float kSteps = 256;
  const TensorView input = context.input(1);
  const TensorView weights = input.is_sparse() ? input.item(0) : ElementsOf(input);
  const size_t size = SizeOf(weights.type());
  for (int64_t i = 0; i < weights.count(); ++i) {
    const void* element = static_cast<const char*>(weights.data()) + i * size;
    float weight = 0;
    if (kKeepsHalves && input.is_narrow()) {
      WidenHalves(IsaOf(context), weights.type(), element, 1, &weight);
    } else {
      std::memcpy(&weight, element, sizeof weight);
    }
    if (std::trunc(weight * kSteps) != weight * kSteps) return false;
  }
  return true;
}

// Estimates times for one pair of an input and an output channel, counted in multiplications.
class WinogradCosts {
 public:
  WinogradCosts(const Context& context, const Filter& filter)
      : per_position_(context.input(1).is_constant() ? 0 : kTransformOfWeight),
        per_element_(kTransformOfElement * (1 / static_cast<double>(filter.inputs) +
                                            1 / static_cast<double>(filter.outputs))) {}

  // On a small image, reading the weights takes longer than multiplying by them.
  static double Products(int64_t matrices, int64_t rows) {
    return static_cast<double>(matrices) * std::max(static_cast<double>(rows), kWeightFromMemory);
  }

  double Transformed(int64_t matrices, int64_t positions, int64_t tiles) const {
    return kLeastGain *
           (Products(matrices, tiles) + static_cast<double>(matrices) * per_position_ +
            static_cast<double>(positions) * static_cast<double>(tiles) * per_element_);
  }

 private:
  static constexpr double kWeightFromMemory = 16;
  static constexpr double kTransformOfElement = 12;
  static constexpr double kTransformOfWeight = 64;
  // Winograd's algorithm must gain this much to justify its extra memory and rounding error.
  static constexpr double kLeastGain = 1.15;

  double per_position_;
  double per_element_;
};

WinogradChoice ChooseSquareTiles(const Context& context, const Filter& filter, Shape dilations) {
  // A typical classifier's layer with this many channels has an image of this size.
  const int64_t guess = std::max<int64_t>(4096 / filter.inputs, 8);
  const Dims space = OutputSpace(context, Dims{guess, guess});
  // A window with only one pixel inside the image would be out of range.
  if (dilations[0] * dilations[1] > 1 && space[0] < 2 * dilations[0] &&
      space[1] < 2 * dilations[1]) {
    return {};
  }
  const WinogradCosts costs(context, filter);
  double best = WinogradCosts::Products(9, space[0] * space[1]);
  WinogradChoice choice;
  for (const int size : {2, 4}) {
    const int64_t positions = int64_t{size + 2} * (size + 2);
    const double cost = costs.Transformed(
        positions, positions,
        CountTiles(space[0], size, dilations[0]) * CountTiles(space[1], size, dilations[1]));
    if (cost < best) {
      best = cost;
      choice.size = size;
    }
  }
  choice.rounds_to_int16 = choice.size != 0 && context.input(1).is_constant() &&
                           RoundsToInt16(context) && RoundingPays(filter.inputs, 1, filter.outputs);
  return choice;
}

WinogradChoice ChooseLineTiles(const Context& context, const Filter& filter, Shape dilations) {
  const size_t rank = filter.kernel.size();
  const size_t axis = std::ranges::max_element(filter.kernel) - filter.kernel.begin();
  const int64_t taps = filter.kernel[axis];
  const Shape pads = context.attributes().Ints("pads");
  for (size_t i = 0; i < pads.size(); ++i) {
    if (i % rank != axis && pads[i] != 0) return {};
  }
  // Direct convolution in 16-bit integers gains as much. With few channels, checking the range of
  // each pixel would take most of the time.
  if (taps != filter.taps() || taps < 3 || std::min(filter.inputs, filter.outputs) < 24 ||
      RoundsToInt16(context)) {
    return {};
  }
  Dims guess = Dims::Filled(rank, 1);
  // Layers with many channels usually see short sequences.
  guess[axis] = 16384 / filter.inputs;
  Dims space = OutputSpace(context, guess);
  if (space[axis] < 2 * dilations[axis]) return {};
  const double direct = WinogradCosts::Products(taps, ElementCount(space));
  space[axis] = CountTiles(space[axis], kLineTile, dilations[axis]);
  const int64_t matrices = CeilDiv(taps, kLineTile) * (kLinePositions - 1) + taps / kLineTile;
  const WinogradCosts costs(context, filter);
  if (costs.Transformed(matrices, kLinePositions, ElementCount(space)) >= direct) return {};
  return {.size = kLineTile, .is_along_one_axis = true};
}

void MeasureStrengths(const void* weights, const Filter& filter, float* strengths) {
  constexpr float kStrongest = 0x1p20F;
  const int64_t taps = filter.taps();
  // Without the sign bit, floats sort like the integers of their bits, with NaN last.
  std::vector<int32_t> largest(filter.inputs * taps);
  const auto* next = static_cast<const char*>(weights);
  for (int64_t output = 0; output < filter.outputs; ++output) {
    for (int32_t& so_far : largest) {
      int32_t bits = 0;
      std::memcpy(&bits, next, sizeof bits);
      so_far = std::max(so_far, bits & INT32_MAX);
      next += sizeof bits;
    }
  }
  const auto size_of = [](std::span<const int32_t> bits) {
    return std::bit_cast<float>(*std::ranges::max_element(bits));
  };
  const float unit = std::min(size_of(largest), 1.0F);
  for (int64_t c = 0; c < filter.inputs; ++c) {
    const float size = size_of(std::span(largest).subspan(c * taps, taps));
    strengths[c] = std::max(size / unit * kStrongest, 1.0F);
  }
}

}  // namespace

WinogradChoice WinogradChoice::Of(const Context& context, const Filter& filter,
                                  const PrepareContext* preparing) {
  const Dims strides = AxisSteps(context, "strides");
  const Dims dilations = AxisSteps(context, "dilations");
  const auto is_valid = [](int64_t dilation) { return dilation >= 1 && dilation <= INT32_MAX; };
  if (!SettingsOf(context).winograd || filter.groups != 1 || context.input(1).count() == 0 ||
      !SameShape(strides, Dims::Filled(filter.kernel.size(), 1)) ||
      dilations.size() != strides.size() || !std::ranges::all_of(dilations, is_valid)) {
    return {};
  }
  const WinogradChoice choice = SameShape(filter.kernel, Dims{3, 3})
                                    ? ChooseSquareTiles(context, filter, dilations)
                                    : ChooseLineTiles(context, filter, dilations);
  if (choice.size == 0) return {};
  const auto examine = [&] { return AreCoarseWeights(context); };
  const bool are_coarse =
      preparing != nullptr ? preparing->Remember(1, "are coarse", examine) : examine();
  return are_coarse ? WinogradChoice() : choice;
}

PlainFilter::PlainFilter(const Packer& packer, const Filter& filter)
    : filter_(filter), layout_(PanelLayoutOf(IsaOf(packer.context()))) {
  const Context& context = packer.context();
  const auto* source = static_cast<const std::byte*>(context.input(1).data());
  const int64_t taps = filter.taps();
  const int64_t depth = taps * filter.inputs;
  weights_ = packer.Pack(1, "plain taps", depth * layout_.padded(filter.outputs), [&](float* all) {
    context.ParallelFor(layout_.count(filter.outputs), [&](int64_t panel, int /*worker*/) {
      const int64_t first = panel * layout_.width * depth;
      const int64_t columns = layout_.columns_in(panel, filter.outputs);
      const int64_t width = layout_.padded(columns);
      if (width != columns) std::fill_n(all + first, depth * width, 0.0F);
      for (int64_t c = 0; c < filter.inputs; ++c) {
        TransposeWords(source + (first + c * taps) * sizeof(float), depth, all + first + c * width,
                       filter.inputs * width, taps, columns);
      }
    });
  });
  strengths_ = packer.Pack(1, "strengths", filter.inputs,
                           [&](float* packed) { MeasureStrengths(source, filter, packed); });
}

void PlainFilter::CopyWindow(const ConvolutionRun& run, int64_t pixel, float* target) const {
  const Window& window = run.window;
  const int64_t channels = filter_.inputs;
  for (int64_t tap = 0; tap < filter_.taps(); ++tap, target += channels) {
    int64_t outer_pixel = pixel;
    int64_t outer_tap = tap;
    int64_t offset = 0;
    int64_t step = channels;
    bool is_inside = true;
    for (size_t axis = window.input.size(); axis-- > 0; step *= window.input[axis]) {
      const int64_t position = outer_pixel % window.output[axis] - window.before[axis] +
                               outer_tap % window.kernel[axis] * window.dilations[axis];
      is_inside = is_inside && position >= 0 && position < window.input[axis];
      offset += position * step;
      outer_pixel /= window.output[axis];
      outer_tap /= window.kernel[axis];
    }
    if (is_inside) {
      std::copy_n(run.input + outer_pixel * step + offset, channels, target);
    } else {
      std::fill_n(target, channels, 0.0F);
    }
  }
}

// The windows are copied, since they are usually a few among many.
void PlainFilter::Compute(const Context& context, const ConvolutionRun& run,
                          std::span<const int64_t> pixels) const {
  const int64_t outputs = filter_.outputs;
  const FloatWeights weights(IsaOf(context), filter_.taps() * filter_.inputs, outputs, weights_);
  const int64_t block = std::min<int64_t>(std::ssize(pixels), 16 * kTileRows * context.threads());
  if (block == 0) return;
  auto* windows = context.Scratch<float>(block * weights.depth());
  auto* results = context.Scratch<float>(block * outputs);
  const float* residual = run.epilogue.residual;
  for (int64_t first = 0; first < std::ssize(pixels); first += block) {
    const int64_t count = std::min(block, std::ssize(pixels) - first);
    ParallelItems(context, count, weights.depth(), [&](int64_t i) {
      CopyWindow(run, pixels[first + i], windows + i * weights.depth());
      if (residual == nullptr) return;
      std::copy_n(residual + pixels[first + i] * outputs, outputs, results + i * outputs);
    });
    weights.Multiply(context,
                     weights.Times(windows, count, results,
                                   {run.epilogue.bias, residual != nullptr ? results : nullptr,
                                    run.epilogue.activation}));
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(results + i * outputs, outputs, run.output + pixels[first + i] * outputs);
    }
  }
}

}  // namespace tenon::cpu
