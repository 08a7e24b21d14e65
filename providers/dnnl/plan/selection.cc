#include "providers/dnnl/plan/selection.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>

namespace tenon::onednn {
namespace {

using LayoutPolicy = Argument::LayoutPolicy;

// A function that gives each argument its layout, such as Plain. With null, the arguments keep
// their own layouts, and the result gets its preferred one.
using Order = Layout (*)(Shape, DataType);

// Rewrites a layout so that its strides are canonical. The stride of an axis of size 1 has no
// meaning, and views leave arbitrary numbers there, but oneDNN's kernels do read such strides.
Layout Unambiguous(const Layout& layout, LayoutPolicy policy) {
  const Dims shape = ShapeOf(layout);
  const DataType type = layout.get_data_type();
  if (layout.get_inner_nblks() > 0) return layout;
  if (IsPlain(layout)) return Plain(shape, type);
  if (policy == LayoutPolicy::kOwn) {
    return layout == ChannelsLast(shape, type) ? ChannelsLast(shape, type) : Plain(shape, type);
  }
  if (std::ranges::count(Shape(shape).subspan(1), 1) != 0) return Plain(shape, type);
  dnnl::memory::dims strides = layout.get_strides();
  if (shape[0] == 1) strides[0] = ElementCount(shape);
  return {ToVector(shape), type, strides};
}

class Selector {
 public:
  Selector(const dnnl::engine& engine, const Operation& operation, size_t post_op_count)
      : engine_(engine),
        operation_(operation),
        post_ops_(std::span(operation.post_ops).first(post_op_count)) {}

  Selection Attempt(Order order, bool may_accumulate) {
    order_ = order;
    keeps_weights_ = false;
    accumulates_ = false;
    Descriptor best = Describe();
    if (!best) return {};
    // Turns a setting on, and keeps it only if the kernel is as fast and has the same result
    // layout.
    const auto vary = [&](bool& setting) {
      setting = true;
      const Descriptor variant = Describe();
      setting = SpeedOf(variant) >= SpeedOf(best) && variant.dst_desc(0) == best.dst_desc(0);
      if (setting) best = variant;
    };
    if (WouldCopyPackedWeights(best)) vary(keeps_weights_);
    const std::optional<Tensor> addend = may_accumulate ? post_ops_[0].operand : std::nullopt;
    if (addend && addend->layout == best.dst_desc(0)) vary(accumulates_);
    return {best, operation_.is_concat ? Speed::kTuned : SpeedOf(best), accumulates_};
  }

 private:
  static bool IsPacked(const Argument& argument) {
    return argument.role == DNNL_ARG_WEIGHTS && argument.tensor.is_constant() &&
           argument.tensor.layout.get_inner_nblks() > 0;
  }

  bool WouldCopyPackedWeights(const Descriptor& descriptor) const {
    return std::ranges::any_of(operation_.arguments, [&](const Argument& argument) {
      return IsPacked(argument) && descriptor.weights_desc(0) != argument.tensor.layout;
    });
  }

  Layout LayoutOf(const Argument& argument) const {
    const Tensor& tensor = argument.tensor;
    if (argument.policy == LayoutPolicy::kFixed || (keeps_weights_ && IsPacked(argument))) {
      return tensor.layout;
    }
    if (argument.policy == LayoutPolicy::kAny) return Any(tensor.shape(), argument.type);
    if (order_ != nullptr) return order_(tensor.shape(), argument.type);
    return argument.type == tensor.type() ? Unambiguous(tensor.layout, argument.policy)
                                          : Plain(tensor.shape(), argument.type);
  }

  dnnl::primitive_attr Attributes() const {
    dnnl::post_ops chain;
    for (const Function& function : post_ops_) {
      if (accumulates_ && chain.len() == 0) {
        chain.append_sum();
      } else if (const std::optional<Tensor>& operand = function.operand) {
        const Order order = SameShape(operand->shape(), operation_.dims) ? Any : Plain;
        chain.append_binary(function.kind, order(operand->shape(), operand->type()));
      } else {
        chain.append_eltwise(function.kind, function.alpha, function.beta);
      }
    }
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(chain);
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    return attributes;
  }

  Descriptor Describe() const {
    Request request = {engine_, {}, Any(operation_.dims, operation_.type), Attributes()};
    for (const Argument& argument : operation_.arguments) {
      request.inputs.push_back(LayoutOf(argument));
    }
    if (order_ == nullptr && operation_.preferred) {
      request.result = Unambiguous(*operation_.preferred, LayoutPolicy::kStrided);
    }
    try {
      return operation_.describe(request);
    } catch (const dnnl::error& error) {
      if (error.status == dnnl_out_of_memory) throw;
      return {};
    }
  }

  const dnnl::engine& engine_;
  const Operation& operation_;
  std::span<const Function> post_ops_;
  Order order_ = nullptr;
  bool keeps_weights_ = false;
  bool accumulates_ = false;
};

}  // namespace

Speed SpeedOf(const Descriptor& descriptor) {
  if (!descriptor) return Speed::kNone;
  const std::string_view name = descriptor.impl_info_str();
  const auto has = [&](std::string_view word) { return name.find(word) != name.npos; };
  if (has("ref")) return Speed::kReference;
  return has("gemm:jit") || has("gemm:blas") ? Speed::kGeneric : Speed::kTuned;
}

Selection Select(const dnnl::engine& engine, const Operation& operation, size_t post_op_count,
                 bool may_accumulate) {
  Selector selector(engine, operation, post_op_count);
  Selection best;
  for (const Order order : {Order{nullptr}, Plain, ChannelsLast}) {
    const Selection next = selector.Attempt(order, may_accumulate && post_op_count > 0);
    if (next.speed > best.speed) best = next;
    if (best.speed == Speed::kTuned) break;
  }
  return best;
}

}  // namespace tenon::onednn
