#include "providers/cpu/quantize/integer_gemm.h"

#include <algorithm>
#include <memory>

#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/matmul/stacks.h"

namespace tenon::cpu {
namespace {

ByteMatrices MatricesOf(const Context& context, TensorView b) {
  const Shape shape = b.shape();
  if (shape.size() == 1) return {1, shape[0], 1, 1, shape[0], 1};
  const int64_t count = ElementCount(BatchAxes(shape));
  const int64_t rows = shape[shape.size() - 2];
  if (context.attributes().Flag("transB")) {
    return {count, shape.back(), rows, shape.back(), shape.back(), 1};
  }
  return {count, rows, shape.back(), 1, rows, shape.back()};
}

// One matrix of B, bound to the rows of A and the output stage of one run.
class IntegerWeights final : public Weights {
 public:
  IntegerWeights(const Settings& settings, const IntegerProduct& product, const Finish& finish)
      : Weights(settings.isa, product.run_length, product.columns, {}),
        settings_(&settings),
        product_(product),
        finish_(finish) {}

  // A Product without a C leaves the result where the Finish says.
  void MultiplyPanel(const Product& product, const PanelTask& task) const override {
    Finish finish = finish_;
    if (product.c != nullptr) finish.c = product.c;
    finish.residual = product.epilogue.residual;
    finish.activation = product.epilogue.activation;
    MultiplyIntegerPanel(*settings_, product_, finish, task);
  }
  int64_t depth_words() const override { return depth() / WordDepth(*settings_); }

 private:
  const Settings* settings_;
  IntegerProduct product_;
  Finish finish_;
};

class IntegerProducts {
 public:
  IntegerProducts(const KernelContext& context, const ProductInputs& inputs, const int8_t* packed)
      : context_(context),
        a_{context.input(0), context.input(inputs.a_scale), context.input(inputs.a_zero_point)},
        b_{context.input(inputs.b), context.input(inputs.b_scale),
           context.input(inputs.b_zero_point)},
        y_{context.output(0), context.input(inputs.y_scale), context.input(inputs.y_zero_point)},
        bias_(context.input(inputs.bias)),
        matrices_(MatricesOf(context, b_.values)),
        a_shape_(a_.values.shape()),
        b_shape_(b_.values.shape()),
        packed_(packed) {
    const uint8_t* a = BytesOf(a_.values).data();
    if (context.attributes().Flag("transA")) {
      auto* moved = context.Scratch<uint8_t>(a_.values.count());
      TransposeMatrices(context, 1, a_shape_[0], a_shape_[1], a, moved);
      std::swap(a_shape_[0], a_shape_[1]);
      a = moved;
    }
    if (context.attributes().Flag("transB")) std::swap(b_shape_[0], b_shape_[1]);
    if (b_shape_.size() == 1) b_shape_.push_back(1);
    staged_ = StageBytes(context, a, a_.values.count(),
                         ZeroPoint::Of(a_.values.type(), TensorView()), matrices_.depth);
    if (packed == nullptr) {
      auto* buffer = context.Scratch<int8_t>(matrices_.packed_size(context));
      matrices_.Pack(context, b_.values, buffer);
      packed_ = buffer;
    }
  }

  // Calls `visit` with the weights and the rows of each product. If the rows of A differ in their
  // scale, zero point or bias, each row is a separate product.
  void ForEach(absl::FunctionRef<void(const IntegerWeights&, int64_t rows)> visit) const {
    const Stacks stacks(a_shape_, b_shape_);
    const ParameterLines scales(a_.scale, a_shape_, 1);
    const ParameterLines zero_points(a_.zero_point, a_shape_, 1);
    const bool bias_varies = bias_ && bias_.rank() == 2 && bias_.shape()[0] > 1;
    const int64_t rows = scales.varies() || zero_points.varies() || bias_varies ? 1 : stacks.rows;
    // In a lowered product, an attribute of that name belongs to the activation.
    const float alpha = context_.op() == "QGemm" ? context_.attributes().Float("alpha") : 1;
    Rescaling rescaling = {.b_type = b_.values.type(), .result = OneScale(y_)};
    for (int64_t i = 0; i < stacks.count(); ++i) {
      rescaling.b_zero_points = OfColumns(b_.zero_point, BytesOf(b_.zero_point), stacks.right(i));
      rescaling.b_scales =
          OfColumns(b_.scale, NumbersAs<float>(context_, b_.scale), stacks.right(i));
      for (int64_t row = 0; row < stacks.rows; row += rows) {
        const int64_t line = stacks.left(i) * stacks.rows + row;
        rescaling.a = {alpha, ZeroPoint::Of(a_.values.type(), a_.zero_point, zero_points[line])};
        if (a_.scale) rescaling.a.scale *= static_cast<float>(LoadNumber(a_.scale, scales[line]));
        if (bias_ && bias_.type() == kFloat32) {
          rescaling.float_bias = bias_.As<const float>();
        } else if (bias_) {
          rescaling.bias = bias_.As<const int32_t>();
          if (bias_varies) {
            rescaling.bias = rescaling.bias.subspan(row * bias_.shape()[1], bias_.shape()[1]);
          }
        }
        visit(Bind(rescaling, line, stacks.right(i), i * stacks.rows + row), rows);
      }
    }
  }

 private:
  template <class T>
  std::span<const T> OfColumns(TensorView parameter, std::span<const T> values,
                               int64_t matrix) const {
    const ParameterLines lines(parameter, b_shape_, 2);
    if (!lines.varies()) return values;
    return values.subspan(lines[matrix * matrices_.columns], parameter.shape().back());
  }

  IntegerWeights Bind(const Rescaling& rescaling, int64_t a_row, int64_t matrix,
                      int64_t y_row) const {
    static constexpr int64_t kOneRun[] = {0};
    const Settings& settings = SettingsOf(context_);
    const int64_t depth = matrices_.depth;
    const int64_t columns = matrices_.columns;
    const ElementType type = y_.values.type();
    const Finish finish = rescaling.Into(
        context_, columns, depth, reinterpret_cast<const int32_t*>(packed_) + matrix * columns,
        type, static_cast<std::byte*>(y_.values.data()) + y_row * columns * Bits(type) / 8);
    const IntegerProduct product = {
        .columns = columns,
        .first_column = 0,
        .a = static_cast<const std::byte*>(staged_) + a_row * depth * (4 / WordDepth(settings)),
        .a_stride = depth,
        .row_starts = nullptr,
        .runs = kOneRun,
        .run_length = depth,
        .b = packed_ + matrices_.Start(context_, matrix)};
    return {settings, product, finish};
  }

  const KernelContext& context_;
  Quantized a_;
  Quantized b_;
  Quantized y_;
  TensorView bias_;
  ByteMatrices matrices_;
  Dims a_shape_;  // Both shapes are those after any transposition.
  Dims b_shape_;
  const void* staged_;
  const int8_t* packed_;
};

// Returns null unless B is a constant.
const int8_t* PackBytes(const PrepareContext& context, const ProductInputs& inputs) {
  const TensorView b = context.input(inputs.b);
  RequireBytes(b);
  if (context.input(inputs.y_zero_point)) RequireBytes(context.output(0));
  const int8_t* packed = nullptr;
  if (b.is_constant() && b.rank() > 0) {
    const ByteMatrices matrices = MatricesOf(context, b);
    packed = context.Pack<int8_t>(inputs.b, matrices.layout(context), matrices.packed_size(context),
                                  [&](int8_t* buffer) { matrices.Pack(context, b, buffer); });
  }
  return packed;
}

}  // namespace

Kernel IntegerProductKernel(const PrepareContext& context, const ProductInputs& inputs) {
  return {[inputs, packed = PackBytes(context, inputs)](KernelContext& run) {
    IntegerProducts(run, inputs, packed).ForEach([&](const IntegerWeights& weights, int64_t rows) {
      weights.Multiply(run, weights.Times(nullptr, rows, nullptr));
    });
  }};
}

NodeWeights IntegerProductWeights(const PrepareContext& context, const ProductInputs& inputs) {
  return {.of_run = [inputs, packed = PackBytes(context, inputs)](const KernelContext& run) {
    SharedWeights only;
    IntegerProducts(run, inputs, packed).ForEach([&](const IntegerWeights& weights, int64_t) {
      only = std::make_shared<IntegerWeights>(weights);
    });
    return only;
  }};
}

ParameterLines::ParameterLines(TensorView parameter, Shape operand, size_t axis)
    : count_(parameter ? parameter.count() : 1), lines_(operand) {
  if (count_ == 1) return;
  lines_[lines_.size() - axis] = 1;
  Dims shape = parameter.shape();
  if (shape.size() == 1 && axis == 1) shape.push_back(1);
  const auto fits = [](int64_t own, int64_t full) { return own == full || own == 1; };
  Require(shape.size() <= lines_.size() &&
              std::ranges::equal(shape, Shape(lines_).last(shape.size()), fits),
          "\"", parameter.name(), "\" should be one value or one for each ",
          axis == 1 ? "row" : "column", " of ", operand, ", but has shape ", parameter.shape());
  strides_ = BroadcastStrides(shape, lines_.size());
}

}  // namespace tenon::cpu
