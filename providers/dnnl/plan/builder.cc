#include "providers/dnnl/plan/builder.h"

#include <algorithm>
#include <cmath>
#include <tenon/geometry.hpp>
#include <utility>

#include "providers/dnnl/host/elements.h"
#include "providers/dnnl/plan/bounds.h"
#include "providers/dnnl/plan/pointwise.h"

namespace tenon::onednn {
namespace {

using Kind = Buffer::Kind;

Tensor NewTensor(const Layout& layout, Kind kind, size_t index = 0) {
  return {layout, std::make_shared<Buffer>(Buffer{kind, layout.get_size(), index})};
}

Tensor NewConstant(const Layout& layout, const void* handle, const dnnl::memory& owner = {}) {
  Tensor tensor = NewTensor(layout, Kind::kConstant);
  tensor.buffer->handle = owner ? owner.get_data_handle() : const_cast<void*>(handle);
  tensor.buffer->owner = owner;
  return tensor;
}

}  // namespace

Tensor Builder::Input(const Layout& layout, size_t index) {
  return NewTensor(layout, Kind::kInput, index);
}

Tensor Builder::Temporary(const Layout& layout) { return NewTensor(layout, Kind::kTemporary); }

Tensor Builder::Borrow(const Layout& layout, const void* data) const {
  return engine_.uses_host_memory() ? NewConstant(layout, data) : Constant(layout, data);
}

Tensor Builder::Constant(const Layout& layout, const void* data) const {
  if (stream_ == nullptr) return NewConstant(layout, data);
  return NewConstant(layout, nullptr, engine_.Upload(data, layout.get_size()));
}

Tensor Builder::Fill(Shape shape, DataType type, float value) {
  return Expand(MakePlain(Constant(Plain({}, DataType::f32), &value), type), shape);
}

Tensor Builder::Reorder(const Tensor& tensor, const Layout& layout) {
  if (tensor.layout == layout) return {layout, tensor.buffer};
  if (!tensor.is_constant()) {
    Tensor copy = Temporary(layout);
    AddReorder(tensor, copy);
    copy.buffer->bound = StoredBound(tensor.buffer->bound, copy.type());
    return copy;
  }
  std::vector<Buffer::Copy>& copies = tensor.buffer->copies;
  std::erase_if(copies, [](const Buffer::Copy& copy) { return copy.buffer.expired(); });
  for (const Buffer::Copy& copy : copies) {
    if (copy.from != tensor.layout || copy.to != layout) continue;
    if (std::shared_ptr<Buffer> buffer = copy.buffer.lock()) return {layout, std::move(buffer)};
  }
  Tensor copy = Pack(tensor, layout);
  copy.buffer->original = tensor.buffer;
  copies.push_back({tensor.layout, layout, copy.buffer});
  return copy;
}

Tensor Builder::MakePlain(const Tensor& tensor, DataType type) {
  return Reorder(tensor, Plain(tensor.shape(), type));
}

Tensor Builder::Reshape(const Tensor& tensor, Shape shape) {
  const Dims dims = WithRank(shape, 1);
  if (tensor.count() != 0 && !IsPlain(tensor.layout)) {
    if (SameShape(tensor.shape(), dims)) return tensor;
    // A blocked layout may be padded. Reshaping it would leave a gap that no primitive expects.
    const Layout view = tensor.layout.get_padded_dims() == tensor.layout.get_dims()
                            ? tensor.layout.reshape(ToVector(dims), /*allow_empty=*/true)
                            : Layout();
    if (view && !view.is_zero()) return {view, tensor.buffer};
    return Reshape(MakePlain(tensor, tensor.type()), dims);
  }
  return {Plain(dims, tensor.type()), tensor.buffer};
}

Result Builder::Reshape(Result result, Shape shape) {
  if (const auto* tensor = std::get_if<Tensor>(&result)) return Reshape(*tensor, shape);
  std::get<Operation>(result).shape = WithRank(shape, 1);
  return result;
}

Tensor Builder::Expand(const Tensor& tensor, Shape shape) {
  if (tensor.count() == ElementCount(shape)) return Reshape(tensor, shape);
  const Layout repeating(ToVector(shape), tensor.type(),
                         ToVector(BroadcastStrides(tensor.shape(), shape.size())));
  Tensor full = Temporary(Plain(shape, tensor.type()));
  AddReorder({repeating, MakePlain(tensor, tensor.type()).buffer}, full);
  return full;
}

Tensor Builder::Pack(const Tensor& constant, const Layout& layout, void* memory) {
  if (stream_ == nullptr) return NewConstant(layout, nullptr);
  Tensor copy = NewConstant(
      layout, memory, memory == nullptr ? engine_.Allocate(layout.get_size()) : dnnl::memory());
  dnnl::memory source(constant.layout, engine_.get(), constant.buffer->handle);
  dnnl::memory target(layout, engine_.get(), copy.buffer->handle);
  dnnl::reorder(source, target).execute(*stream_, source, target);
  stream_->wait();
  return copy;
}

// Whether the operation may add its result into the memory of its first post-op's operand, with
// oneDNN's sum post-op. Nothing else may read that operand later, which holds if only the post-op
// and `buffers_` refer to its buffer.
bool Builder::MayAccumulate(const Operation& operation) const {
  if (operation.post_ops.empty()) return false;
  const auto& [kind, alpha, beta, operand] = operation.post_ops.front();
  return kind == algorithm::binary_add && operand && operand->buffer->kind == Kind::kTemporary &&
         buffers_.contains(operand->buffer) && operand->buffer.use_count() == 2;
}

Tensor Builder::Finish(Result result) {
  if (auto* tensor = std::get_if<Tensor>(&result)) return std::move(*tensor);
  auto& operation = std::get<Operation>(result);
  const Dims shape = std::exchange(operation.shape, operation.dims);
  const Selection selection =
      Select(engine_.get(), operation, operation.post_ops.size(), MayAccumulate(operation));
  if (selection.speed == Speed::kTuned || operation.post_ops.empty() ||
      selection.speed >= SpeedOf(operation)) {
    return Reshape(Emit(operation, selection), shape);
  }
  // oneDNN has a faster kernel without the post-ops. Split off the last post-op as a separate
  // primitive, and try again.
  Function last = std::move(operation.post_ops.back());
  operation.post_ops.pop_back();
  return Reshape(Finish(Apply(*this, Finish(std::move(result)), std::move(last))), shape);
}

Tensor Builder::Emit(const Operation& operation, const Selection& selection) {
  const Descriptor& descriptor = selection.descriptor;
  if (!descriptor) Fail(TENON_UNSUPPORTED, "oneDNN has no implementation of this");
  needs_reference_ = needs_reference_ || selection.speed == Speed::kReference;
  std::vector<Binding> bindings;
  const auto bind_as_wanted = [&](int role, const Tensor& tensor) {
    bindings.push_back(
        Bind(role, Reorder(tensor, descriptor.query_md(dnnl::query::exec_arg_md, role))));
  };
  for (const Argument& argument : operation.arguments) {
    if (argument.policy == Argument::LayoutPolicy::kFixed) {
      bindings.push_back(Bind(argument.role, argument.tensor));
    } else {
      bind_as_wanted(argument.role, argument.tensor);
    }
  }
  Tensor result = Temporary(descriptor.dst_desc(0));
  for (size_t i = 0; i < operation.post_ops.size(); ++i) {
    const std::optional<Tensor>& operand = operation.post_ops[i].operand;
    if (!operand) continue;
    if (i == 0 && selection.accumulates) {
      result.buffer = operand->buffer;
    } else {
      bind_as_wanted(PostOpRole(i), *operand);
    }
  }
  const auto bound_of = [this](const Tensor& tensor) { return BoundOf(tensor); };
  result.buffer->bound = StoredBound(ResultBound(operation, bound_of), result.type());
  bindings.push_back(Bind(DNNL_ARG_DST, result));
  AddStep(descriptor, std::move(bindings));
  return result;
}

void Builder::AddHostStep(const std::vector<Tensor>& tensors,
                          std::function<void(const HostCall&)> work) {
  Step step = {.on_host = [work = std::move(work)](const HostCall& call) {
    work(call);
    return true;
  }};
  for (const Tensor& tensor : tensors) {
    step.bindings.push_back(Bind(static_cast<int>(step.bindings.size()), tensor));
  }
  steps_.push_back(std::move(step));
}

double Builder::BoundOf(const Tensor& tensor) const {
  Buffer& buffer = *tensor.buffer;
  if (!tensor.is_constant() || buffer.is_measured) return buffer.bound;
  if (stream_ == nullptr) return 1;
  // Only floats have bounds.
  if (std::isinf(StoredBound(0, tensor.type()))) return HUGE_VAL;
  const dnnl::memory memory(tensor.layout, engine_.get(), buffer.handle);
  void* data = memory.map_data();
  buffer.bound = MagnitudeBound(context_, data, tensor.layout.get_size(), tensor.type());
  buffer.is_measured = true;
  memory.unmap_data(data);
  return buffer.bound;
}

bool Builder::AssumeSafe(const Tensor& tensor) { return AssumeWithin(tensor, kSafeBound); }

bool Builder::AssumeWithin(const Tensor& tensor, double limit) {
  if (may_assume_ && BoundOf(tensor) > limit) AddCheck(tensor, std::min(limit, kCheckedBound));
  return BoundOf(tensor) <= limit;
}

bool Builder::AssumeSafe(const Operation& operation) {
  const auto is_safe = [&](const auto& bound_of) {
    return ResultBound(operation, bound_of) <= kSafeBound;
  };
  if (is_safe([&](const Tensor& tensor) { return BoundOf(tensor); })) return true;
  const auto once_checked = [&](const Tensor& tensor) {
    return tensor.is_constant() ? BoundOf(tensor) : std::min(BoundOf(tensor), kCheckedBound);
  };
  return may_assume_ && is_safe(once_checked) && is_safe([&](const Tensor& tensor) {
           AddCheck(tensor, kCheckedBound);
           return BoundOf(tensor);
         });
}

void Builder::AddCheck(const Tensor& tensor, double limit) {
  if (tensor.is_constant() || tensor.buffer->bound <= limit) return;
  tensor.buffer->bound = limit;
  const auto is_within_limit = [limit, type = tensor.type()](const HostCall& call) {
    const std::span<std::byte> memory = call.memories[0];
    return MagnitudeBound(call.context, memory.data(), memory.size(), type) <= limit;
  };
  steps_.push_back({.bindings = {Bind(0, tensor)}, .on_host = is_within_limit});
}

void Builder::Output(const Tensor& tensor, size_t index) {
  if (tensor.count() == 0) return;
  Buffer& buffer = *tensor.buffer;
  if (buffer.kind == Kind::kTemporary && IsPlain(tensor.layout)) {
    buffer.kind = Kind::kOutput;
    buffer.index = index;
  } else {
    AddReorder(tensor, NewTensor(Plain(tensor.shape(), tensor.type()), Kind::kOutput, index));
  }
}

std::shared_ptr<const Plan> Builder::Build() {
  return std::make_shared<Plan>(std::move(steps_), std::move(buffers_));
}

Binding Builder::Bind(int role, const Tensor& tensor) {
  buffers_.insert(tensor.buffer);
  return {role, tensor.layout, tensor.buffer.get()};
}

void Builder::AddStep(const Descriptor& descriptor, std::vector<Binding> bindings) {
  if (stream_ == nullptr) return;
  const Layout scratchpad = descriptor.scratchpad_desc();
  if (scratchpad.get_size() > 0) {
    bindings.push_back(Bind(DNNL_ARG_SCRATCHPAD, Temporary(scratchpad)));
  }
  steps_.push_back({dnnl::primitive(descriptor.get()), std::move(bindings)});
}

void Builder::AddReorder(const Tensor& source, const Tensor& target) {
  if (stream_ == nullptr) return;
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  AddStep(dnnl::reorder::primitive_desc(engine_.get(), source.layout, engine_.get(), target.layout,
                                        attributes),
          {Bind(DNNL_ARG_SRC, source), Bind(DNNL_ARG_DST, target)});
}

}  // namespace tenon::onednn
