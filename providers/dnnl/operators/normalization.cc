// Batch, group, instance, layer and local response normalization.

#include <array>
#include <utility>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/plan/pointwise.h"
#include "providers/dnnl/primitives/reductions.h"

namespace tenon::onednn {
namespace {

using Flags = dnnl::normalization_flags;

float Epsilon(const Node& node) { return node.attributes().Float("epsilon", 1e-5F); }

// oneDNN wants these as float32 vectors, whatever the data are.
Argument Parameter(Builder& builder, int role, const Tensor& tensor) {
  return {role, builder.MakePlain(builder.Reshape(tensor, Dims{tensor.count()}), DataType::f32),
          Argument::Wish::kFixed};
}

// The data as an image of three to five axes, and then one value a channel from each other input.
Operation WithChannels(Node& node, int64_t usual_channels) {
  Dims like = Dims::Filled(node.input(0).rank(), kUnknown);
  if (like.size() > 1) {
    like[1] = IsKnown(node.input(1).shape()[0]) ? node.input(1).shape()[0] : usual_channels;
  }
  const Tensor x = node.Input(0, like);
  Dims dims = x.shape();
  // With two, the group normalization of oneDNN 3.13 writes past its memory.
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

// Gives a normalization its rows' means and variances, in this shape, so that it sums nothing.
void AddStatistics(Builder& builder, Operation& operation, Shape shape) {
  const Tensor x = builder.MakePlain(operation.arguments[0].tensor, DataType::f32);
  const int64_t count = ElementCount(shape);
  const Tensor rows = builder.Reshape(x, Dims{count, x.count() / count});
  const auto average = [&](int role, const Tensor& terms) {
    const Tensor means = builder.Finish(
        Reduce(builder, algorithm::reduction_mean, terms, AxisSet().set(1), DataType::f32));
    operation.arguments.push_back({role, builder.Reshape(means, shape), Argument::Wish::kFixed});
    return means;
  };
  const Tensor means = average(DNNL_ARG_MEAN, rows);
  Result deviations = Binary(builder, algorithm::binary_sub, rows, means, DataType::f32);
  average(DNNL_ARG_VARIANCE,
          builder.Finish(Apply(builder, std::move(deviations), {algorithm::eltwise_square})));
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

Result TranslateGroupNorm(Node& node) {
  const bool is_instance = node.op() == "InstanceNormalization";
  const int64_t given = is_instance ? kUnknown : node.attributes().Int("num_groups");
  Operation operation = WithChannels(node, given);
  const int64_t groups = is_instance ? operation.dims[1] : given;
  Flags flags = Flags::use_scale | Flags::use_shift;
  if (ElementCount(Shape(operation.dims).subspan(1)) > groups * kLongestSum) {
    AddStatistics(node.builder(), operation, Dims{operation.dims[0], groups});
    flags |= Flags::use_global_stats;
  }
  operation.describe = [groups, flags, epsilon = Epsilon(node)](Request& request) {
    return dnnl::group_normalization_forward::primitive_desc(request.engine, kInference, request[0],
                                                             request[0], groups, epsilon, flags,
                                                             request.attributes);
  };
  return operation;
}

Result TranslateLayerNorm(Node& node) {
  Builder& builder = node.builder();
  const Tensor x = node.Input(0, node.input(1).shape());
  const Dims shape = x.shape();
  const Shape row =
      Shape(shape).subspan(ResolveAxis(node.attributes().Int("axis", -1), shape.size()));
  const Dims dims = {x.count() / ElementCount(row), ElementCount(row)};
  const Tensor rows = builder.MakePlain(builder.Reshape(x, dims), x.type());
  Operation operation = {
      .dims = dims, .type = x.type(), .arguments = {{DNNL_ARG_SRC, rows}}, .shape = shape};

  // The primitive takes a scale or bias that is one whole row. Any other is applied afterwards.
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
  // The primitive sums in eight lanes or more.
  if (dims[1] > 8 * kLongestSum) {
    AddStatistics(builder, operation, Dims{dims[0]});
    flags |= Flags::use_global_stats;
  }
  operation.describe = [flags, epsilon = Epsilon(node)](Request& request) {
    return dnnl::layer_normalization_forward::primitive_desc(
        request.engine, kInference, request[0], request[0], epsilon, flags, request.attributes);
  };
  Result result = std::move(operation);
  for (Function& function : rest) result = Apply(builder, std::move(result), std::move(function));
  return result;
}

Result TranslateLrn(Node& node) {
  const Attributes attributes = node.attributes();
  const int64_t size = attributes.Int("size");
  if (size % 2 == 0) Decline("oneDNN has no window of even size");
  const Tensor x = node.Input(0);
  return Operation{
      x.shape(),
      x.type(),
      {{DNNL_ARG_SRC, x}},
      [size, alpha = attributes.Float("alpha", 1e-4F), beta = attributes.Float("beta", 0.75F),
       bias = attributes.Float("bias", 1)](Request& request) {
        return dnnl::lrn_forward::primitive_desc(
            request.engine, kInference, algorithm::lrn_across_channels, request[0], request[0],
            size, alpha, beta, bias, request.attributes);
      }};
}

}  // namespace tenon::onednn
