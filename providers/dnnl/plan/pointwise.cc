#include "providers/dnnl/plan/pointwise.h"

#include <algorithm>
#include <optional>
#include <tenon/geometry.hpp>
#include <tenon/subgraph.hpp>
#include <utility>

namespace tenon::onednn {
namespace {

constexpr size_t kMaxPostOps = 8;

// The shape that a post-op's operand must have, in terms of the primitive's own axes. Those differ
// from the node's axes if the result is reshaped. Returns nothing if the operand would enlarge the
// result, or cannot be expressed in those axes.
std::optional<Dims> ShapeAsPostOp(const Operation& operation, Shape operand) {
  const Shape dims = operation.dims;
  const int64_t count = ElementCount(operand);
  if (FusionByShape(operation.shape, Broadcast(operation.shape, operand)) != Fusion::kYes) {
    return std::nullopt;
  }
  if (SameShape(operation.shape, dims)) return WithRank(operand, dims.size());
  if (count == ElementCount(dims)) return dims;
  if (count == 1 || (count == operand.back() && count == dims.back())) {
    return WithRank(Dims{count}, dims.size());
  }
  return std::nullopt;
}

bool SupportsOperand(const Operation& operation, Shape operand) {
  const int64_t count = ElementCount(operand);
  if (count == 1 || count == ElementCount(operation.dims)) return true;
  if (operation.post_op_support == PostOps::kPerChannel) return count == operand[1];
  if (operation.post_op_support == PostOps::kNoMatrix) {
    const Shape matrix = operand.last(2);
    return count != ElementCount(matrix) || std::ranges::count(matrix, 1) != 0;
  }
  return operation.post_op_support == PostOps::kAny;
}

// Appends a function to an operation's post-ops, and returns whether that was possible.
bool Fuse(Builder& builder, Operation& operation, Function& function) {
  if (operation.post_op_support == PostOps::kNone || operation.post_ops.size() == kMaxPostOps) {
    return false;
  }
  if (function.operand) {
    const std::optional<Dims> shape = ShapeAsPostOp(operation, function.operand->shape());
    if (!shape || !SupportsOperand(operation, *shape)) return false;
    function.operand = builder.Reshape(*function.operand, *shape);
  }
  operation.post_ops.push_back(std::move(function));
  return true;
}

Operation Eltwise(const Tensor& x, const Function& function) {
  return {x.shape(), x.type(), {{DNNL_ARG_SRC, x}}, [function](Request& request) {
            return dnnl::eltwise_forward::primitive_desc(request.engine, kInference, function.kind,
                                                         request[0], request[0], function.alpha,
                                                         function.beta, request.attributes);
          }};
}

}  // namespace

Result Apply(Builder& builder, Result x, Function function) {
  auto* operation = std::get_if<Operation>(&x);
  if (operation != nullptr && Fuse(builder, *operation, function)) return x;
  const Tensor tensor = builder.Finish(std::move(x));
  if (!function.operand) return Eltwise(tensor, function);
  Operation binary = Binary(builder, function.kind, tensor, *function.operand, tensor.type());
  binary.post_op_support = PostOps::kWhole;
  return binary;
}

Operation Broadcasting(Builder& builder, const Tensor& a, const Tensor& b, int role, DataType type,
                       const std::function<Descriptor(Request&)>& describe) {
  const Dims shape = Broadcast(a.shape(), b.shape());
  const Tensor first = builder.Expand(a, shape);
  const auto make = [&](Shape dims, const Tensor& second) {
    const bool is_whole = SameShape(second.shape(), dims);
    return Operation{
        .dims = dims,
        .type = type,
        .arguments = {{DNNL_ARG_SRC, builder.Reshape(first, dims)},
                      {role, is_whole ? second : builder.MakePlain(second, second.type()),
                       is_whole ? Argument::LayoutPolicy::kAny : Argument::LayoutPolicy::kFixed}},
        .describe = describe,
        .shape = shape};
  };
  Operation direct = make(shape, builder.Reshape(b, WithRank(b.shape(), shape.size())));
  if (builder.SpeedOf(direct) == Speed::kTuned) return direct;
  const Dims flat = {1, ElementCount(shape)};
  return make(flat, builder.Reshape(builder.Expand(b, shape), flat));
}

Operation Binary(Builder& builder, algorithm kind, const Tensor& a, const Tensor& b,
                 DataType type) {
  return Broadcasting(builder, a, b, DNNL_ARG_SRC_1, type, [kind](Request& request) {
    return dnnl::binary::primitive_desc(request.engine, kind, request[0], request[1],
                                        request.result, request.attributes);
  });
}

}  // namespace tenon::onednn
