// ConvInteger, and the standard and the lowered QLinearConv.

#include <algorithm>
#include <memory>
#include <span>
#include <string>

#include "providers/cpu/common/strided.h"
#include "providers/cpu/conv/bands.h"
#include "providers/cpu/conv/depthwise.h"
#include "providers/cpu/conv/window_rows.h"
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

// Narrow groups are convolved in float32, which is exact while no sum can exceed 2^24.
bool IsConvolvedInFloats(const Context& context, const Filter& filter) {
  constexpr int64_t kMostDepth = (1 << 24) / (255 * 255);
  const int64_t inputs = filter.inputs / filter.groups;
  // The product of bytes takes four inputs at a time, and wins if its columns fill a vector.
  const bool fills_a_vector =
      inputs >= 4 && filter.outputs / filter.groups >= PanelLayoutOf(IsaOf(context)).lanes;
  return inputs * filter.taps() <= kMostDepth && !fills_a_vector && SuitsDepthwise(context, filter);
}

// Packs the weights less their zero points, which must be one value or one for each output.
std::shared_ptr<const Convolution> InFloats(const Packer& packer, const Operands& operands,
                                            const Filter& filter) {
  const Quantized& w = operands.w;
  const bool has_many = w.zero_point && w.zero_point.count() > 1;
  const uint8_t* bytes = BytesOf(w.values).data();
  const int64_t inputs = filter.inputs / filter.groups;
  const int64_t taps = filter.taps();
  const auto weight = [&](int64_t output, int64_t input, int64_t tap) {
    const ZeroPoint zero = ZeroPoint::Of(w.values.type(), w.zero_point, has_many ? output : 0);
    return static_cast<float>((bytes[(output * inputs + input) * taps + tap] ^ zero.flip) -
                              zero.value);
  };
  std::string layout = "depthwise less";
  for (const int zero : BytesOf(w.zero_point)) layout += Text(" ", zero);
  return DepthwiseConvolution(packer, operands.weights_index, layout, filter, weight);
}

// At most one of these is set. Neither is if the weights are packed in each run.
struct PackedFilter {
  const int8_t* bytes = nullptr;
  std::shared_ptr<const Convolution> floats{};
};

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
  void Run(const PackedFilter& packed) const {
    const TensorView y = operands_.y.values;
    InChannelsLast(context_, BytesOf(operands_.x.values).data(), y.shape(),
                   static_cast<Output*>(y.data()), [&](const uint8_t* input, Output* output) {
                     IsConvolvedInFloats(context_, filter_)
                         ? Depthwise(input, packed.floats, output)
                         : Direct(input, packed.bytes, output);
                   });
  }

 private:
  // Each band is widened just before it is convolved, and its sums are finished just after.
  void Depthwise(const uint8_t* input, std::shared_ptr<const Convolution> method,
                 void* output) const {
    const Isa isa = IsaOf(context_);
    const Finish finish =
        rescaling_.Into(context_, filter_.outputs, 0, nullptr, operands_.y.values.type(), output);
    if (!method) method = InFloats(Packer(context_), operands_, filter_);
    const Stage stage(context_, image_, operands_.w.values.shape(), *method, {});
    const int64_t width = stage.output_row / filter_.outputs;
    const auto widen = [&](int64_t first, int64_t count, float* rows) {
      DequantizeBytes(isa, {1, rescaling_.a.zero}, input + first * stage.input_row, rows,
                      count * stage.input_row);
    };
    const auto finish_rows = [&](int64_t first, int64_t count, const float* rows) {
      FinishFloatSums(isa, finish, rows, first * width, count * width);
    };
    const ChainEnds ends = {image_.batch, nullptr, nullptr, widen, finish_rows};
    const int64_t floats = operands_.x.values.count() + operands_.y.values.count();
    if (RunInBands(context_, std::span(&stage, 1), floats, ends)) return;
    RunWithoutBands(context_, ends, Dims{image_.batch * window_.input[0], stage.input_row},
                    Dims{image_.batch * window_.output[0], stage.output_row},
                    [&](const float* from, float* to) {
                      method->Run(context_, {window_, image_.batch, from, to, {}});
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

PackedFilter PackAhead(const PrepareContext& context) {
  const Operands operands(context);
  const TensorView weights = operands.w.values;
  if (!HasConstantFilter(context, operands.weights_index)) return {};
  const Filter filter(weights.shape(), Groups(context));
  if (IsConvolvedInFloats(context, filter)) {
    // A wrong number of zero points is left for the run to refuse.
    const TensorView zeros = operands.w.zero_point;
    if (zeros &&
        (!zeros.is_constant() || (zeros.count() != 1 && zeros.count() != filter.outputs))) {
      return {};
    }
    return {.floats = InFloats(Packer(context), operands, filter)};
  }
  const ByteMatrices matrices = MatricesOf(context, filter);
  return {context.Pack<int8_t>(operands.weights_index, matrices.layout(context),
                               matrices.packed_size(context),
                               [&](int8_t* buffer) { matrices.Pack(context, weights, buffer); })};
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
