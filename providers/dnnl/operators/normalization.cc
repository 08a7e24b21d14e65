// Translates batch, group, instance, layer and local response normalization, and the softmaxes.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "providers/dnnl/host/elements.h"
#include "providers/dnnl/host/rows.h"
#include "providers/dnnl/kernels.h"
#include "providers/dnnl/plan/pointwise.h"
#include "providers/dnnl/primitives/reductions.h"

namespace tenon::onednn {
namespace {

using Flags = dnnl::normalization_flags;

float Epsilon(const Node& node) { return node.attributes().Float("epsilon"); }

// oneDNN wants a scale, bias, mean or variance as a float32 vector, whatever the data's type.
Argument Parameter(Builder& builder, int role, const Tensor& tensor) {
  return {role, builder.MakePlain(builder.Reshape(tensor, Dims{tensor.count()}), DataType::f32),
          Argument::LayoutPolicy::kFixed};
}

// Starts an operation whose first argument is the data, reshaped to three to five axes. The node's
// other inputs follow, each with one value for each channel.
Operation WithChannels(Node& node, int64_t usual_channels) {
  Dims hint = Dims::Filled(node.input(0).rank(), kUnknown);
  if (hint.size() > 1) {
    hint[1] = IsKnown(node.input(1).shape()[0]) ? node.input(1).shape()[0] : usual_channels;
  }
  const Tensor x = node.Input(0, hint);
  Dims dims = x.shape();
  while (dims.size() < 3) dims.push_back(1);
  if (dims.size() > 5) dims = {dims[0], dims[1], ElementCount(Shape(dims).subspan(2))};
  Operation operation = {dims, x.type(), {{DNNL_ARG_SRC, node.builder().Reshape(x, dims)}}};
  constexpr std::array kRoles = {DNNL_ARG_SCALE, DNNL_ARG_SHIFT, DNNL_ARG_MEAN, DNNL_ARG_VARIANCE};
  for (size_t i = 1; i < node.input_count(); ++i) {
    operation.arguments.push_back(
        Parameter(node.builder(), kRoles[i - 1], node.Input(i, Dims{dims[1]})));
  }
  return operation;
}

// Normalizes float32 rows on the host into `y`, with the scale and bias among the arguments of
// `operation`. With `is_repair`, `y` already holds oneDNN's result, and only the rows that may be
// inaccurate are computed again.
void NormalizeOnHost(Builder& builder, const Operation& operation, Normalization normalization,
                     const Tensor& rows, const Tensor& y, bool is_repair) {
  std::vector<Tensor> tensors = {rows, y};
  for (const Argument& argument : operation.arguments) {
    if (argument.role != DNNL_ARG_SRC) tensors.push_back(argument.tensor);
  }
  builder.AddHostStep(tensors, [=, dims = rows.shape()](const HostCall& call) {
    Normalization bound = normalization;
    if (call.memories.size() > 2) bound.scale = call.Floats(2).data();
    if (call.memories.size() > 3) bound.bias = call.Floats(3).data();
    NormalizeRows(call.context, bound, {call.Floats(0).data(), dims[0], dims[1]},
                  call.Floats(1).data(), is_repair);
  });
}

struct Lrn {
  int64_t size;
  float alpha;
  float beta;
  float bias;
};

Tensor LrnOnHost(Builder& builder, const Lrn& lrn, const Tensor& x) {
  const Tensor plain = builder.MakePlain(x, DataType::f32);
  const Tensor y = Builder::Temporary(plain.layout);
  const int64_t channels = x.shape()[1];
  const int64_t pixels = ElementCount(Shape(x.shape()).subspan(2));
  builder.AddHostStep({plain, y}, [=](const HostCall& call) {
    const std::span<const float> input = call.Floats(0);
    ForEachBlock(call.context, std::ssize(input), lrn.size, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t channel = i / pixels % channels;
        const int64_t last = std::min(lrn.size / 2, channels - 1 - channel);
        float sum = 0;
        for (int64_t offset = -std::min(lrn.size / 2, channel); offset <= last; ++offset) {
          sum += input[i + offset * pixels] * input[i + offset * pixels];
        }
        const float scale = lrn.bias + lrn.alpha / static_cast<float>(lrn.size) * sum;
        call.Floats(1)[i] = input[i] * std::pow(scale, -lrn.beta);
      }
    });
  });
  return builder.MakePlain(y, x.type());
}

}  // namespace

Result TranslateBatchNorm(Node& node) {
  if (node.attributes().Flag("training_mode")) Decline("no kernel for training");
  Operation operation = WithChannels(node, kUnknown);
  operation.describe = [epsilon = Epsilon(node)](Request& request) {
    return dnnl::batch_normalization_forward::primitive_desc(
        request.engine, kInference, request[0], request[0], epsilon,
        Flags::use_global_stats | Flags::use_scale | Flags::use_shift, request.attributes);
  };
  return operation;
}

// Group and instance normalization run on the host. oneDNN's float32 sums lose accuracy over groups
// of any usual size, and its result cannot be checked in the layouts in which it is fast.
Result TranslateGroupNorm(Node& node) {
  Builder& builder = node.builder();
  const bool is_instance = node.op() == "InstanceNormalization";
  const int64_t given = is_instance ? kUnknown : node.attributes().Int("num_groups");
  const Operation operands = WithChannels(node, given);
  const Shape shape = operands.dims;
  const int64_t groups = is_instance ? shape[1] : given;
  const Dims dims = {shape[0] * groups, ElementCount(shape.subspan(1)) / groups};
  const Tensor rows =
      builder.Reshape(builder.MakePlain(operands.arguments[0].tensor, DataType::f32), dims);
  const Tensor y = Builder::Temporary(rows.layout);
  NormalizeOnHost(
      builder, operands,
      {.epsilon = Epsilon(node), .groups = groups, .pixels = ElementCount(shape.subspan(2))}, rows,
      y, /*is_repair=*/false);
  return builder.MakePlain(y, operands.type);
}

Result TranslateLayerNorm(Node& node) {
  Builder& builder = node.builder();
  const Tensor x = node.Input(0, node.input(1).shape());
  const Dims shape = x.shape();
  const Shape row = Shape(shape).subspan(ResolveAxis(node.attributes().Int("axis"), shape.size()));
  const Dims dims = {x.count() / ElementCount(row), ElementCount(row)};
  const Tensor rows = builder.MakePlain(builder.Reshape(x, dims), DataType::f32);
  Operation operation = {dims, DataType::f32, {{DNNL_ARG_SRC, rows}}};

  // The primitive accepts a scale or bias only if it has the shape of one row. A parameter of any
  // other shape is applied afterwards, as an elementwise function.
  Flags flags = Flags::none;
  std::vector<Function> rest;
  for (const size_t index : {1, 2}) {
    if (!node.input(index)) continue;
    const Tensor parameter = node.Input(index, shape);
    if (rest.empty() &&
        SameShape(WithRank(parameter.shape(), shape.size()), WithRank(row, shape.size()))) {
      flags |= index == 1 ? Flags::use_scale : Flags::use_shift;
      operation.arguments.push_back(
          Parameter(builder, index == 1 ? DNNL_ARG_SCALE : DNNL_ARG_SHIFT, parameter));
    } else {
      rest.push_back({.kind = index == 1 ? algorithm::binary_mul : algorithm::binary_add,
                      .operand = parameter});
    }
  }
  operation.describe = [flags, epsilon = Epsilon(node)](Request& request) {
    return dnnl::layer_normalization_forward::primitive_desc(
        request.engine, kInference, request[0], request[0], epsilon, flags, request.attributes);
  };
  // The primitive sums in at least eight vector lanes, so it is accurate for rows of eight times
  // the usual limit. The host computes longer rows.
  const bool is_short = dims[1] <= 8 * kLongestSum;
  const Tensor y = is_short ? builder.Finish(operation) : Builder::Temporary(rows.layout);
  NormalizeOnHost(builder, operation, {Epsilon(node)}, rows, y, /*is_repair=*/is_short);
  Result result = builder.Reshape(builder.MakePlain(y, x.type()), shape);
  for (Function& function : rest) result = Apply(builder, std::move(result), std::move(function));
  return result;
}

Result TranslateLrn(Node& node) {
  const Attributes attributes = node.attributes();
  const Lrn lrn = {attributes.Int("size"), attributes.Float("alpha"), attributes.Float("beta"),
                   attributes.Float("bias")};
  if (lrn.size % 2 == 0) Decline("oneDNN has no window of even size");
  Builder& builder = node.builder();
  const Tensor x = node.Input(0);
  const Dims shape = x.shape();
  // In the plain layout, oneDNN slides one running sum along the channels, so an outlier leaves its
  // rounding error in later results. An image of one pixel has no other layout.
  if (ElementCount(Shape(shape).subspan(2)) == 1) return LrnOnHost(builder, lrn, x);
  const Tensor image =
      x.layout.get_inner_nblks() > 0 ? x : builder.Reorder(x, ChannelsLast(shape, x.type()));
  Operation operation = {shape,
                         x.type(),
                         {{DNNL_ARG_SRC, image, Argument::LayoutPolicy::kFixed}},
                         [lrn](Request& request) {
                           return dnnl::lrn_forward::primitive_desc(
                               request.engine, kInference, algorithm::lrn_across_channels,
                               request[0], request[0], lrn.size, lrn.alpha, lrn.beta, lrn.bias,
                               request.attributes);
                         }};
  // oneDNN cubes the scaled sum of squares, which overflows float32 from 7e12 on.
  const double limit = std::sqrt(1e12 / std::max(std::abs(lrn.alpha), 1e-12F));
  if (builder.SpeedOf(operation) == Speed::kTuned && builder.AssumeWithin(image, limit)) {
    return operation;
  }
  return LrnOnHost(builder, lrn, x);
}

Result TranslateSoftmax(Node& node) {
  Builder& builder = node.builder();
  const SoftmaxKind kind =
      node.op() == "Softmax" ? SoftmaxKind::kProbabilities : SoftmaxKind::kLogarithms;
  const size_t axis = SoftmaxAxis(node);
  const Tensor x = node.Input(0);
  if (node.opset() >= 13) return Softmax(builder, kind, x, axis);
  const int64_t rows = ElementCount(Shape(x.shape()).first(axis));
  return Softmax(builder, kind, builder.Reshape(x, Dims{rows, x.count() / rows}), 1);
}

}  // namespace tenon::onednn
