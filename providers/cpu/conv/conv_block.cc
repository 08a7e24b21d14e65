// The lowered ConvBlock: convolutions, with a step before them that scales each channel, or a
// GlobalAveragePool after them, or both. Those steps work on each band while it is in the cache.
//
// Squeeze-and-excite thus becomes the end of one block and the start of the next, and a
// BatchNormalization with its Relu becomes the start of a block.

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/conv/chained_convs.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/epilogue.h"

namespace tenon::cpu {
namespace {

// The nodes of the body from `begin` up to `end` are its convolutions.
struct ConvRange {
  explicit ConvRange(const Context& context) : end(context.body_count()) {
    while (begin < end && context.body(begin).op() != "Conv") ++begin;
    while (begin < end && context.body(end - 1).op() != "Conv") --end;
  }

  size_t begin = 0;
  size_t end;
};

// Returns which input of a Mul has one value for each channel of the other. It may have such values
// for each image.
size_t GateOf(const NodeView& product) {
  for (const size_t i : {1, 0}) {
    const TensorView gate = product.input(i);
    const TensorView image = product.input(1 - i);
    const size_t rank = image.rank();
    if (rank >= 3 && gate.rank() == rank && IsKnown(image.shape().back()) &&
        gate.shape().back() == image.shape().back() &&
        SameShape(gate.shape().subspan(1, rank - 2), Dims::Filled(rank - 2, 1))) {
      return i;
    }
  }
  Fail(TENON_UNSUPPORTED, "neither factor has one value for each channel");
}

void GatePixels(const float* input, const float* gate, int64_t pixels, int64_t channels,
                float* output) {
  for (; pixels > 0; --pixels, input += channels, output += channels) {
    TENON_INDEPENDENT
    for (int64_t c = 0; c < channels; ++c) output[c] = input[c] * gate[c];
  }
}

// `parameters` has the mean of each channel, then its factor, and then its shift.
void NormalizePixels(const float* input, const float* parameters, int64_t pixels, int64_t channels,
                     float low, float high, float* output) {
  for (; pixels > 0; --pixels, input += channels, output += channels) {
    TENON_INDEPENDENT
    for (int64_t c = 0; c < channels; ++c) {
      const float value =
          (input[c] - parameters[c]) * parameters[channels + c] + parameters[2 * channels + c];
      output[c] = std::min(std::max(value, low), high);
    }
  }
}

void SumPixels(const float* input, int64_t pixels, int64_t channels, double* sums) {
  std::fill_n(sums, channels, 0.0);
  const auto add = [&]<int kPixels>() {
    for (; pixels >= kPixels; pixels -= kPixels, input += kPixels * channels) {
      TENON_INDEPENDENT
      for (int64_t c = 0; c < channels; ++c) {
        float sum = input[c];
        for (int p = 1; p < kPixels; ++p) sum += input[p * channels + c];
        sums[c] += sum;
      }
    }
  };
  add.operator()<7>();
  add.operator()<1>();
}

// Adds up the sums of the rows of one image, in the first of them.
void AverageRows(double* sums, int64_t rows, int64_t channels, double pixels, float* means) {
  for (int64_t row = 1; row < rows; ++row) {
    TENON_INDEPENDENT
    for (int64_t c = 0; c < channels; ++c) sums[c] += sums[row * channels + c];
  }
  for (int64_t c = 0; c < channels; ++c) {
    means[c] = static_cast<float>((rows > 0 ? sums[c] : 0) * (1 / pixels));
  }
}

// The nodes before the convolutions: a Mul by a gate, or a BatchNormalization and its activation.
class ChannelScaling {
 public:
  ChannelScaling(const PrepareContext& context, size_t nodes) {
    const PrepareContext first(context, context.body(0));
    if (first.op() == "Mul") {
      gate_ = GateOf(first);
      return;
    }
    if (nodes > 1) activation_ = ActivationOf(context.body(1));
    const std::span<const float> scale = first.Constant<float>(1);
    const std::span<const float> bias = first.Constant<float>(2);
    const std::span<const float> mean = first.Constant<float>(3);
    const std::span<const float> variance = first.Constant<float>(4);
    const double epsilon = first.attributes().Float("epsilon");
    parameters_.assign(mean.begin(), mean.end());
    for (size_t c = 0; c < scale.size(); ++c) {
      parameters_.push_back(static_cast<float>(scale[c] / std::sqrt(variance[c] + epsilon)));
    }
    parameters_.insert(parameters_.end(), bias.begin(), bias.end());
  }

  static void Check(const PrepareContext& context, size_t nodes) {
    const NodeView first = context.body(0);
    if (first.op() == "Mul") return static_cast<void>(GateOf(first));
    Require(first.attributes().Flag("channels_last"), "it takes images with their channels last");
    for (size_t i = 1; i <= 4; ++i) {
      const TensorView parameter = first.input(i);
      Require(parameter.is_constant() && parameter.type() == kFloat32 &&
                  parameter.count() == first.input(1).count(),
              "it takes a BatchNormalization with constant parameters");
    }
    if (nodes > 1) ActivationOf(context.body(1));
  }

  // The images that are scaled, or null if they are broadcast.
  const float* ImagesOf(const KernelContext& node) const {
    const std::span<const float> images = node.Input<float>(gate_ ? 1 - *gate_ : 0);
    return std::ssize(images) == node.output(0).count() ? images.data() : nullptr;
  }

  // Three of the four loads of NormalizePixels are parameters, so they should not straddle lines.
  const float* AlignedParameters(const Context& context) const {
    auto* aligned = context.Scratch<float>(std::ssize(parameters_));
    std::ranges::copy(parameters_, aligned);
    return aligned;
  }

  // A RowVisitor, given the body's first node. Either factor of a Mul may be broadcast to the
  // batch.
  void Produce(const KernelContext& node, const float* parameters, int64_t first, int64_t count,
               float* target) const {
    const Isa isa = IsaOf(node);
    const Shape shape = node.output(0).shape();
    const int64_t channels = shape.back();
    const int64_t row = ElementCount(shape.subspan(2));
    if (!gate_) {
      Vectorized<NormalizePixels>(isa)(node.Input<float>(0).data() + first * row, parameters,
                                       count * row / channels, channels, activation_.low,
                                       activation_.high, target);
      if (activation_.needs_pass()) Activate(isa, activation_, target, target, count * row);
      return;
    }
    const std::span<const float> gates = node.Input<float>(*gate_);
    const std::span<const float> images = node.Input<float>(1 - *gate_);
    for (int64_t taken = 0; count > 0; first += taken, count -= taken, target += taken * row) {
      taken = std::min(count, shape[1] - first % shape[1]);
      Vectorized<GatePixels>(isa)(&images[first * row % images.size()],
                                  &gates[first / shape[1] * channels % gates.size()],
                                  taken * row / channels, channels, target);
    }
  }

 private:
  static Activation ActivationOf(const NodeView& node) {
    const std::optional<Activation> activation = ParseActivation(node.op(), node.attributes());
    if (!activation || node.input_count() != 1) {
      Fail(TENON_UNSUPPORTED, node.op(), " cannot precede a convolution");
    }
    return *activation;
  }

  std::optional<size_t> gate_;
  std::vector<float> parameters_;
  Activation activation_;
};

void RunBlock(const KernelContext& context, const std::optional<ChannelScaling>& scaling,
              const ChainedConvs& convs, ConvRange range) {
  const KernelContext first(context, context.body(0));
  const TensorView image = context.body(range.begin).input(0);
  const TensorView map = context.body(range.end - 1).output(0);
  const bool pools = range.end < context.body_count();
  const bool keeps_map = !pools || context.output_count() > 1;
  ChainEnds ends = {image.shape()[0],
                    scaling ? scaling->ImagesOf(first) : first.Input<float>(0).data(),
                    keeps_map ? context.Output<float>(0).data() : nullptr};

  const float* parameters = scaling ? scaling->AlignedParameters(context) : nullptr;
  const auto produce = [&](int64_t row, int64_t count, float* target) {
    if (image.count() > 0) scaling->Produce(first, parameters, row, count, target);
  };
  if (scaling) ends.produce.emplace(produce);
  if (!pools) return convs.Run(context, ends);

  // Each row has sums of its own, so the means do not depend on how the rows are divided.
  const Shape shape = map.shape();
  const int64_t channels = shape.back();
  const int64_t width = ElementCount(shape.subspan(2, shape.size() - 3));
  auto* sums = context.Scratch<double>(shape[0] * shape[1] * channels);
  const auto consume = [&](int64_t row, int64_t count, const float* rows) {
    for (int64_t i = 0; i < count; ++i) {
      Vectorized<SumPixels>(IsaOf(context))(rows + i * width * channels, width, channels,
                                            sums + (row + i) * channels);
    }
  };
  ends.consume.emplace(consume);
  convs.Run(context, ends);
  float* means = context.Output<float>(keeps_map ? 1 : 0).data();
  for (int64_t n = 0; n < shape[0]; ++n) {
    Vectorized<AverageRows>(IsaOf(context))(sums + n * shape[1] * channels, shape[1], channels,
                                            static_cast<double>(shape[1] * width),
                                            means + n * channels);
  }
}

// The result may overwrite the residual of the last convolution, if nothing else reads that.
uint32_t ResidualBit(const Context& context, ConvRange range) {
  const TensorView residual = context.body(range.end - 1).input(kResidualInput);
  int readers = 0;
  for (size_t i = 0; i < range.end; ++i) {
    for (size_t j = 0; j < context.body(i).input_count(); ++j) {
      readers += context.body(i).input(j).get() == residual.get() ? 1 : 0;
    }
  }
  const bool is_first_output = range.end == context.body_count() || context.output_count() > 1;
  for (size_t i = 0; i < std::min<size_t>(context.input_count(), 32); ++i) {
    if (is_first_output && readers == 1 && context.input(i).get() == residual.get()) return 1U << i;
  }
  return 0;
}

}  // namespace

void CheckConvBlock(PrepareContext& context) {
  const ConvRange range(context);
  if (range.begin > 0) ChannelScaling::Check(context, range.begin);
  ChainedConvs::Check(context, range.begin, range.end);
  if (range.end == context.body_count()) return;
  const NodeView pool = context.body(range.end);
  Require(pool.attributes().Flag("channels_last") && pool.input(0).rank() >= 4,
          "it pools images with rows, and with their channels last");
}

Kernel MakeConvBlock(PrepareContext& context) {
  const ConvRange range(context);
  std::optional<ChannelScaling> scaling;
  if (range.begin > 0) scaling.emplace(context, range.begin);
  const ChainedConvs convs(context, range.begin, range.end);
  return {.run = [=](KernelContext& run) { RunBlock(run, scaling, convs, range); },
          .in_place = {ResidualBit(context, range)},
          .note = convs.note()};
}

}  // namespace tenon::cpu
