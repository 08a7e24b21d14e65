// Translates quantized Conv, MatMul and Gemm, which the host offers together with their
// DequantizeLinear and QuantizeLinear nodes, into primitives on 8-bit integers.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/primitives/products.h"
#include "providers/dnnl/primitives/windows.h"

namespace tenon::onednn {
namespace {

// Copies the elements of an int8, uint8 or int32 tensor, whose data may be unaligned. An absent
// tensor is a zero point of 0.
std::vector<int32_t> Integers(TensorView tensor) {
  if (!tensor) return {0};
  if (tensor.type() == kInt8) return {tensor.As<int8_t>().begin(), tensor.As<int8_t>().end()};
  if (tensor.type() == kUint8) return {tensor.As<uint8_t>().begin(), tensor.As<uint8_t>().end()};
  if (tensor.type() != kInt32) Decline("no kernel for an operand of ", tensor.type());
  std::vector<int32_t> values(tensor.count());
  std::memcpy(values.data(), tensor.data(), tensor.bytes());
  return values;
}

// Calls `visit(element - zero_point, scale)` for each element of a quantized constant input.
template <class Visit>
void ForEachCentered(const NodeView& node, size_t index, const Visit& visit) {
  const Quantization quantization = Quantization::OfInput(node, index);
  const Shape shape = node.input(index).shape();
  const std::span<const float> scales = quantization.scale.As<const float>();
  const std::vector<int32_t> zeros = Integers(quantization.zero_point);
  const size_t run =
      scales.size() == 1 ? 1 : Strides(shape)[ResolveAxis(quantization.axis, shape.size())];
  const std::vector<int32_t> values = Integers(node.input(index));
  for (size_t i = 0; i < values.size(); ++i) {
    visit(int64_t{values[i]} - zeros[i / run % zeros.size()], scales[i / run % scales.size()]);
  }
}

size_t OutputAxisOfWeights(const NodeView& node) {
  const bool is_first =
      node.op() == "Conv" || (node.op() == "Gemm" && node.attributes().Flag("transB"));
  return is_first ? 0 : 1;
}

// The weights as int8, with their zero point subtracted. oneDNN's fast kernels accept only signed
// weights without a zero point.
template <class Arrange>
Tensor Weights(Node& node, const Arrange& arrange) {
  return node.Cached(1, [&] {
    std::vector<int8_t> steps;
    ForEachCentered(node, 1,
                    [&](int64_t step, float) { steps.push_back(static_cast<int8_t>(step)); });
    return arrange(
        node.builder().Constant(Plain(node.input(1).shape(), DataType::s8), steps.data()));
  });
}

std::optional<Tensor> Bias(Node& node, Shape shape) {
  if (!node.input(2)) return std::nullopt;
  return node.Cached(2, [&] {
    std::vector<float> values;
    ForEachCentered(node, 2, [&](int64_t step, float scale) {
      values.push_back(static_cast<float>(step) * scale);
    });
    return node.builder().Constant(Plain(shape, DataType::f32), values.data());
  });
}

// Adds the scales and zero points to an operation. `channels` is oneDNN's bit mask of the axes of
// the weights that index output channels.
Operation Quantize(Node& node, Operation operation, int channels) {
  std::vector<std::pair<int, int>> scale_masks;
  std::vector<int> shifted;
  const auto add = [&](int role, DataType type, int64_t count, const void* data) {
    operation.arguments.push_back({role, node.builder().Constant(Plain(Dims{count}, type), data),
                                   Argument::LayoutPolicy::kFixed});
  };
  for (const auto& [role, quantization] :
       {std::pair(DNNL_ARG_SRC, Quantization::OfInput(node, 0)),
        std::pair(DNNL_ARG_WEIGHTS, Quantization::OfInput(node, 1)),
        std::pair(DNNL_ARG_DST, Quantization::OfOutput(node))}) {
    const TensorView scale = quantization.scale;
    add(DNNL_ARG_ATTR_SCALES | role, DataType::f32, scale.count(), scale.data());
    scale_masks.emplace_back(role, scale.count() == 1 ? 0 : channels);
    const int32_t zero = Integers(quantization.zero_point)[0];
    if (role == DNNL_ARG_WEIGHTS || zero == 0) continue;
    add(DNNL_ARG_ATTR_ZERO_POINTS | role, DataType::s32, 1, &zero);
    shifted.push_back(role);
  }
  operation.type = DataTypeOf(node.output(0).type());
  operation.post_op_support = PostOps::kNone;
  operation.describe = [=, describe = std::move(operation.describe),
                        operands = node.input(2) ? 3 : 2](Request& request) {
    request.inputs.resize(operands);
    for (const auto& [role, mask] : scale_masks) request.attributes.set_scales_mask(role, mask);
    for (const int role : shifted) request.attributes.set_zero_points_mask(role, 0);
    return describe(request);
  };
  return operation;
}

void CheckForm(const PrepareContext& context) {
  const auto is_simple = [](const Quantization& quantization) {
    return quantization.scale && quantization.scale.type() == kFloat32 &&
           quantization.scale.count() > 0 && quantization.block_size == 0;
  };
  for (const Quantization& each :
       {Quantization::OfInput(context, 0), Quantization::OfOutput(context)}) {
    if (!is_simple(each) || each.scale.count() != 1) Decline("the data need one float32 scale");
  }
  for (size_t i = 1; i < context.input_count(); ++i) {
    if (!context.input(i)) continue;
    if (!context.IsConstant(i) || !is_simple(Quantization::OfInput(context, i))) {
      Decline("the weights and the bias must be quantized constants, without blocks");
    }
  }
  const TensorView weights = context.input(1);
  const Quantization steps = Quantization::OfInput(context, 1);
  if (weights.count() == 0 || (context.op() != "Conv" && weights.rank() != 2)) {
    Decline("the weights must be one matrix, and not empty");
  }
  const size_t axis = OutputAxisOfWeights(context);
  if (steps.scale.count() != 1 && ResolveAxis(steps.axis, weights.rank()) != axis) {
    Decline("the weights' scales must be one, or one for each output channel");
  }
  if (context.input(2) &&
      (context.input(2).count() != weights.shape()[axis] || context.input(2).rank() != 1)) {
    Decline("the bias must be one value for each output channel");
  }
  if (context.attributes().Float("alpha", 1) != 1 || context.attributes().Float("beta", 1) != 1) {
    Decline("alpha and beta must be 1");
  }
}

// Declines a node whose integer sums might not be exact. Without VNNI, oneDNN adds pairs of
// products in 16 bits, and halves the weights first if the data are signed. Then only unsigned data
// with weights of magnitude 64 or less are safe.
void CheckExact(const PrepareContext& context) {
  int64_t low = 0;
  int64_t high = 0;
  ForEachCentered(context, 1, [&](int64_t step, float) {
    low = std::min(low, step);
    high = std::max(high, step);
  });
  if (low < INT8_MIN || high > INT8_MAX) Decline("the weights, less their zero point, exceed int8");
  const int64_t largest = std::max(-low, high);
  const TensorView weights = context.input(1);
  const int64_t depth = weights.count() / weights.shape()[OutputAxisOfWeights(context)];
  if (depth * largest * UINT8_MAX > INT32_MAX) Decline("the sums could overflow int32");
  if (!context.provider<const Engine>().has_exact_int8_sums() &&
      (context.input(0).type() != kUint8 || largest > 64)) {
    Decline("without VNNI, oneDNN's 8-bit products could saturate");
  }
}

}  // namespace

Result TranslateQuantizedConv(Node& node) {
  Builder& builder = node.builder();
  const int64_t groups = node.attributes().Int("group");
  const Shape filters = node.input(1).shape();
  const Tensor weights =
      Weights(node, [&](const Tensor& stored) { return SplitGroups(builder, stored, groups); });
  const Tensor x = ImageOf(node, filters[1] * groups, filters.subspan(2));
  Require(x.count() != 0, "oneDNN cannot convolve an empty image in 8 bits");
  const Window window(node.attributes(), Shape(x.shape()).subspan(2), filters.subspan(2));
  return Quantize(node,
                  Convolution(builder, x, weights, Bias(node, filters.first(1)), window, false),
                  groups == 1 ? 0b1 : 0b11);
}

Result TranslateQuantizedProduct(Node& node) {
  const Tensor b =
      Weights(node, [&](const Tensor& stored) { return ArrangeRightOperand(node, stored); });
  auto product = std::get<Operation>(Multiply(node.builder(), LeftOperand(node, b), b));
  if (const std::optional<Tensor> bias = Bias(node, Dims{1, b.shape()[1]})) {
    product.arguments.push_back({DNNL_ARG_BIAS, *bias, Argument::LayoutPolicy::kFixed});
  }
  return Quantize(node, std::move(product), 0b10);
}

void CheckQuantized(PrepareContext& context) {
  CheckOperands(context);
  CheckForm(context);
  CheckExact(context);
  CheckSpeed(context);
}

}  // namespace tenon::onednn
