#include "providers/dnnl/primitives/windows.h"

#include <algorithm>

namespace tenon::onednn {
namespace {

using LayoutPolicy = Argument::LayoutPolicy;

// A window's parameters in oneDNN's form. oneDNN counts a dilation as the gap between two taps,
// which is one less than ONNX's dilation.
struct WindowParameters {
  WindowParameters(const Window& window, Shape padding_after, size_t rank)
      : strides(ToVector(WithRank(window.strides, rank))),
        gaps(ToVector(WithRank(window.dilations, rank))),
        before(ToVector(window.before)),
        after(ToVector(padding_after)) {
    for (int64_t& gap : gaps) --gap;
    before.insert(before.begin(), rank - before.size(), 0);
    after.insert(after.begin(), rank - after.size(), 0);
  }

  dnnl::memory::dims strides;
  dnnl::memory::dims gaps;
  dnnl::memory::dims before;
  dnnl::memory::dims after;
};

template <class Primitive>
auto Describe(algorithm kind, const WindowParameters& steps) {
  return [=](Request& request) {
    return typename Primitive::primitive_desc(
        request.engine, kInference, kind, request[0], request[1], request[2], request.result,
        steps.strides, steps.gaps, steps.before, steps.after, request.attributes);
  };
}

}  // namespace

Tensor ImageOf(Node& node, int64_t channels, Shape kernel) {
  const Window window(node.attributes(), Dims::Filled(kernel.size(), kUnknown), kernel);
  Dims hint = {1, channels};
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    hint.push_back(window.extent(axis) + 27 * window.strides[axis]);
  }
  return node.Input(0, hint);
}

Tensor SplitGroups(Builder& builder, const Tensor& weights, int64_t groups) {
  if (groups == 1) return weights;
  const Dims shape = weights.shape();
  Dims split = {groups, shape[0] / groups};
  split.push_back(shape[1]);
  if (shape.size() == 3) split.push_back(1);
  split.append(Shape(shape).subspan(2));
  return builder.Reshape(weights, split);
}

Operation Convolution(Builder& builder, const Tensor& x, const Tensor& weights,
                      const std::optional<Tensor>& bias, const Window& window, bool transposed) {
  const Dims filters = weights.shape();
  const bool has_groups = filters.size() > x.shape().size();
  const int64_t channels = has_groups ? filters[0] * filters[1] : filters[0];
  const size_t rank = filters.size() - (has_groups ? 3 : 2);
  const Dims shape = x.shape();
  const Image image(shape, /*channels_last=*/false);
  const Tensor source = builder.Reshape(x, image.With(image.channels, WithRank(image.space, rank)));
  // A grouped convolution has too little arithmetic to repay converting its operands to bfloat16.
  const auto type = [&](const Tensor& factor) {
    return has_groups ? factor.type() : builder.engine().ProductOperandType(factor.type());
  };
  Operation operation = {
      .dims = image.With(channels, WithRank(window.output, rank)),
      .type = x.type(),
      .arguments = {{DNNL_ARG_SRC, source, LayoutPolicy::kAny, type(x)},
                    {DNNL_ARG_WEIGHTS, weights, LayoutPolicy::kAny, type(weights)}},
      .post_op_support = PostOps::kPerChannel,
      .sum_terms = weights.count() / std::max<int64_t>(channels, 1),
      .shape = image.With(channels, window.output)};
  if (bias) operation.arguments.push_back({DNNL_ARG_BIAS, *bias, LayoutPolicy::kAny});
  const WindowParameters steps(window, window.after, rank);
  if (transposed) {
    operation.describe =
        Describe<dnnl::deconvolution_forward>(algorithm::deconvolution_direct, steps);
  } else {
    operation.describe = Describe<dnnl::convolution_forward>(algorithm::convolution_direct, steps);
  }
  return operation;
}

Operation Pooling(algorithm kind, const Tensor& x, const Window& window) {
  const Dims shape = x.shape();
  const WindowParameters steps(window, Overhang(window), window.input.size());
  Operation pool = {Image(shape, false).With(shape[1], window.output),
                    x.type(),
                    {{DNNL_ARG_SRC, x}},
                    [=, kernel = ToVector(window.kernel)](Request& request) {
                      return dnnl::pooling_forward::primitive_desc(
                          request.engine, kInference, kind, request[0], request.result,
                          steps.strides, kernel, steps.gaps, steps.before, steps.after,
                          request.attributes);
                    }};
  pool.sum_terms = 1;
  return pool;
}

Dims Overhang(const Window& window) {
  Dims overhang;
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    const int64_t end = (window.output[axis] - 1) * window.strides[axis] + window.extent(axis);
    overhang.push_back(std::max<int64_t>(end - window.before[axis] - window.input[axis], 0));
  }
  return overhang;
}

}  // namespace tenon::onednn
