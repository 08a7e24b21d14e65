// ConvInteger, and the standard and the lowered QLinearConv.

#include <algorithm>

#include "providers/cpu/common/strided.h"
#include "providers/cpu/conv/window_rows.h"
#include "providers/cpu/conv/window_spans.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/gemm.h"
#include "providers/cpu/quantize/integer_operands.h"

namespace tenon::cpu {
namespace {

struct Operands {
  explicit Operands(const Context& context) {
    const auto input = [&](size_t index) { return context.input(index); };
    if (context.op() == "ConvInteger") {
      x = {.values = input(0), .zero_point = input(2)};
      w = {.values = input(1), .zero_point = input(3)};
      y = {context.output(0)};
    } else {
      x = {input(0), input(1), input(2)};
      w = {input(3), input(4), input(5)};
      y = {context.output(0), input(6), input(7)};
      weights_index = 3;
      RequireBytes(y.values);
    }
    RequireBytes(w.values);
  }

  Quantized x;
  Quantized w;
  Quantized y;
  size_t weights_index = 1;
};

// Describes the weights as one matrix for each group. Its rows are ordered by tap, and within a tap
// by input channel.
ByteMatrices MatricesOf(const Context& context, const Filter& filter) {
  const int64_t inputs = filter.inputs / filter.groups;
  const int64_t depth = inputs * filter.taps();
  return {filter.groups,
          depth,
          filter.outputs / filter.groups,
          depth,
          inputs,
          filter.taps(),
          RunCount(filter, context.attributes().Ints("dilations"))};
}

class IntegerConvolution {
 public:
  explicit IntegerConvolution(const KernelContext& context)
      : context_(context),
        operands_(context),
        image_(context),
        filter_(operands_.w.values.shape(), Groups(context)),
        window_(context.attributes(), image_.space, filter_.kernel),
        rescaling_{
            .a = OneScale(operands_.x),
            .b_type = operands_.w.values.type(),
            .b_zero_points = BytesOf(operands_.w.zero_point),
            .b_scales = operands_.w.scale ? context.Input<float>(4) : std::span<const float>(),
            .bias = context.Input<int32_t>(8),
            .result = OneScale(operands_.y)} {}

  template <class Output>
  void Run(const int8_t* packed) const {
    const TensorView y = operands_.y.values;
    InChannelsLast(context_, BytesOf(operands_.x.values).data(), y.shape(),
                   static_cast<Output*>(y.data()), [&](const uint8_t* input, Output* output) {
                     filter_.is_depthwise() ? Depthwise(input, output)
                                            : Direct(input, packed, output);
                   });
  }

 private:
  void Depthwise(const uint8_t* input, void* output) const {
    const int64_t channels = filter_.outputs;
    const int64_t taps = filter_.taps();
    const Finish finish =
        rescaling_.Into(context_, channels, taps, nullptr, operands_.y.values.type(), output);
    const Quantized& w = operands_.w;
    auto* weights = context_.Scratch<int32_t>(taps * channels + 16);
    for (int64_t channel = 0; channel < channels; ++channel) {
      const ZeroPoint zero = ZeroPoint::Of(w.values.type(), w.zero_point,
                                           rescaling_.b_zero_points.size() > 1 ? channel : 0);
      const uint8_t* channel_weights = BytesOf(w.values).data() + channel * taps;
      for (int64_t tap = 0; tap < taps; ++tap) {
        weights[tap * channels + channel] =
            ((channel_weights[tap] ^ zero.flip) - zero.value) & 0xffff;
      }
    }
    ForEachWindowSpan(context_, window_, image_.batch, channels, [&](const WindowSpan& span) {
      DepthwiseIntegerSpan(IsaOf(context_), input, rescaling_.a.zero, span, weights, finish);
    });
  }

  void Direct(const uint8_t* input, const int8_t* packed, void* output) const {
    static constexpr int64_t kOneRun[] = {0};
    const Settings& settings = SettingsOf(context_);
    const ByteMatrices matrices = MatricesOf(context_, filter_);
    if (packed == nullptr) {
      auto* buffer = context_.Scratch<int8_t>(matrices.packed_size(context_));
      matrices.Pack(context_, operands_.w.values, buffer);
      packed = buffer;
    }
    const Finish finish = rescaling_.Into(context_, filter_.outputs, matrices.depth,
                                          reinterpret_cast<const int32_t*>(packed),
                                          operands_.y.values.type(), output);
    const ZeroPoint zero = rescaling_.a.zero;
    const int64_t element_size = 4 / WordDepth(settings);
    const WindowRows rows(
        context_, filter_, window_, image_.batch,
        StageBytes(context_, input, operands_.x.values.count(), zero, matrices.run_length()),
        element_size, zero.value - ElementOffset(settings));
    ForEachPanel(
        context_,
        {filter_.groups, rows.count, matrices.columns, matrices.depth / WordDepth(settings)},
        [&](int64_t group, const PanelTask& task) {
          const IntegerProduct product = {
              .columns = matrices.columns,
              .first_column = group * matrices.columns,
              .a = static_cast<const std::byte*>(rows.data) + group * matrices.inner * element_size,
              .a_stride = filter_.inputs,
              .row_starts = rows.starts,
              .runs = rows.runs.empty() ? kOneRun : rows.runs,
              .run_length = matrices.run_length(),
              .b = packed + matrices.Start(context_, group)};
          MultiplyIntegerPanel(settings, product, finish, task);
        });
  }

  const KernelContext& context_;
  Operands operands_;
  Image image_;
  Filter filter_;
  Window window_;
  Rescaling rescaling_;
};

const int8_t* PackAhead(const PrepareContext& context) {
  const Operands operands(context);
  const TensorView weights = operands.w.values;
  if (!HasConstantFilter(context, operands.weights_index)) return nullptr;
  const Filter filter(weights.shape(), Groups(context));
  if (filter.is_depthwise()) return nullptr;
  const ByteMatrices matrices = MatricesOf(context, filter);
  return context.Pack<int8_t>(operands.weights_index, matrices.layout(context),
                              matrices.packed_size(context),
                              [&](int8_t* buffer) { matrices.Pack(context, weights, buffer); });
}

}  // namespace

Kernel MakeConvInteger(PrepareContext& context) {
  return {[packed = PackAhead(context)](KernelContext& run) {
    IntegerConvolution(run).Run<int32_t>(packed);
  }};
}

Kernel MakeQLinearConv(PrepareContext& context) {
  return {[packed = PackAhead(context)](KernelContext& run) {
    IntegerConvolution(run).Run<uint8_t>(packed);
  }};
}

}  // namespace tenon::cpu
