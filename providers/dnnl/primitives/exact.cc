#include "providers/dnnl/primitives/exact.h"

#include <algorithm>
#include <tenon/geometry.hpp>
#include <utility>

#include "providers/dnnl/plan/pointwise.h"

namespace tenon::onednn {
namespace {

// Returns `x` as float32 without padding. Keeps its layout if that needs no copy.
Tensor Dense(Builder& builder, const Tensor& x) {
  const bool is_dense =
      x.type() == DataType::f32 && x.layout.get_size() == x.count() * sizeof(float);
  return is_dense ? x : builder.MakePlain(x, DataType::f32);
}

Tensor InType(Builder& builder, const Tensor& x, DataType type) {
  return x.type() == type ? x : builder.MakePlain(x, type);
}

}  // namespace

Result ApplyExactly(Builder& builder, Result x, const std::vector<Function>& functions,
                    const Definition& definition) {
  const auto apply = [&](Result result) {
    for (const Function& function : functions) result = Apply(builder, std::move(result), function);
    return result;
  };
  const float reach = std::min(-definition.trusted.low, definition.trusted.high);
  const auto* operation = std::get_if<Operation>(&x);
  if (operation != nullptr && operation->post_op_support != PostOps::kNone && reach >= kSafeBound &&
      builder.AssumeSafe(*operation)) {
    return apply(std::move(x));
  }
  const Tensor tensor = builder.Finish(std::move(x));
  if (builder.BoundOf(tensor) <= reach) return apply(tensor);
  return Repaired(builder, tensor, definition, apply);
}

Tensor Repaired(Builder& builder, const Tensor& x, const Definition& definition,
                const std::function<Result(const Tensor&)>& compute) {
  const Tensor dense = Dense(builder, x);
  const Tensor vector = {Plain(Dims{x.count()}, DataType::f32), dense.buffer};
  const Tensor result = builder.Finish(compute(vector));
  builder.AddHostStep({vector, result}, [definition](const HostCall& call) {
    RepairElements(call.context, definition, call.Floats(0), call.Floats(1).data());
  });
  return InType(builder, {dense.layout, result.buffer}, x.type());
}

Tensor CombineOnHost(Builder& builder, Combination kind, const Tensor& a, const Tensor& b) {
  const Dims shape = Broadcast(a.shape(), b.shape());
  const Tensor first = Dense(builder, builder.Expand(a, shape));
  const Tensor second =
      b.count() == 1 ? Dense(builder, b) : builder.Reorder(builder.Expand(b, shape), first.layout);
  const Tensor result = Builder::Temporary(first.layout);
  builder.AddHostStep({first, second, result}, [kind](const HostCall& call) {
    CombineElements(call.context, kind, call.Floats(0), call.Floats(1), call.Floats(2).data());
  });
  return InType(builder, result, a.type());
}

Result LeakyRelu(Builder& builder, Result x, float slope) {
  const auto leak = [](float value, float alpha, float) {
    return value < 0 ? value * alpha : value;
  };
  return ApplyExactly(builder, std::move(x), {{algorithm::eltwise_relu, slope}},
                      {kSafeRange, leak, slope});
}

}  // namespace tenon::onednn
