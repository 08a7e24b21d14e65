#include "core/host/provider.h"

#include <algorithm>

#include "core/base/errors.h"
#include "core/base/memory_budget.h"
#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

std::span<const TenonEntry> RequireKnownOptions(const TenonProviderDef& def,
                                                std::span<const TenonEntry> options) {
  const std::span known(def.options, def.option_count);
  for (const TenonEntry& option : options) {
    Require(option.key != nullptr && option.value != nullptr, "an option's name or value is null");
    const std::string_view key = option.key;
    if (std::ranges::any_of(known, [&](const TenonEntry& entry) { return entry.key == key; })) {
      continue;
    }
    std::string names;
    for (const TenonEntry& entry : known) names += Text(" ", entry.key);
    Fail(TENON_INVALID_ARGUMENT, "provider \"", def.name, "\": there is no option \"", key,
         "\"; it has", names.empty() ? " none" : ":", names);
  }
  return options;
}

// Bit i of the result is set if input i has this flag.
uint32_t InputsWith(uint32_t flag, const BoundNode& node) {
  uint32_t mask = 0;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Tensor* input = node.inputs()[i];
    if (input != nullptr && (input->abi()->flags & flag) != 0) {
      mask |= 1U << std::min<size_t>(i, 31);
    }
  }
  return mask;
}

// Whether the kernel accepts each sequence, map and optional among the node's inputs.
bool TakesKinds(const TenonKernelDef& kernel, const BoundNode& node) {
  const auto takes = [&](int32_t kind) { return (((kernel.kinds | 1) >> kind) & 1) != 0; };
  return std::ranges::all_of(node.inputs(), [&](const Tensor* input) {
    return input == nullptr ||
           (takes(input->kind()) && (!input->is_optional() || takes(TENON_KIND_NONE)));
  });
}

}  // namespace

Kernel::Kernel(const TenonKernel& kernel, const ProviderLibrary& library)
    : state_(kernel.state, {kernel.destroy, &library}),
      run_(kernel.run),
      in_place_(std::to_array(kernel.in_place)),
      extends_(std::to_array(kernel.extends)),
      spare_inputs_(kernel.spare_inputs),
      lenient_inputs_(kernel.lenient_inputs),
      note_(kernel.note != nullptr ? kernel.note : "") {}

void Kernel::Run(const Call& call) const {
  call.callee.Invoke([&] { return call.Explain(run_(state_.get(), &call)); });
  call.callee.RequireTasksFinished(call);
  for (Tensor* output : call.bound->outputs()) {
    if (output != nullptr && output->type() == kString && output->has_size()) output->CopyToHeap();
  }
}

Provider::Provider(Runtime& runtime, const ProviderLibrary& library, int threads,
                   std::span<const TenonEntry> options, const char* cache_folder, uint32_t purpose)
    : runtime_(runtime),
      library_(library),
      def_(library.def()),
      threads_(threads),
      cache_(def_, RequireKnownOptions(def_, options), cache_folder),
      call_flags_(purpose | (cache_.is_on() || purpose != 0 ? TENON_HAS_CACHE : 0)) {
  for (const TenonKernelDef& kernel : library.kernels()) {
    if (kernel.infer == nullptr) continue;
    const Schema schema = {.domain = kernel.domain,
                           .op = kernel.op,
                           .first_opset = kernel.first_opset,
                           .last_opset = kernel.last_opset,
                           .shape_inputs = kernel.shape_inputs,
                           .shape_rule = InferCustom};
    custom_schemas_.push_back({schema, this, &kernel});
  }
  if (def_.create == nullptr) return;
  const Call call(*this, nullptr);
  Invoke([&] { return def_.create(&call, options.data(), options.size(), &state_); });
}

void Provider::Invoke(absl::FunctionRef<TenonError*()> callback) const {
  if (library_.IsInherited()) {
    Fail(TENON_PROVIDER_ERROR, "the device of provider \"", name(),
         "\" was opened before this process forked; open it only afterwards, or spawn the process");
  }
  TenonError* returned = nullptr;
  TenonError* thrown = Catch([&] { returned = callback(); });
  if (thrown != nullptr && thrown->code == TENON_INTERNAL_ERROR) {
    thrown->code = TENON_PROVIDER_ERROR;
  }
  if (thrown == nullptr && returned == nullptr) return;
  Within([&] { return Text("provider \"", name(), "\""); },
         [&] { ThrowIfFailed(thrown != nullptr ? thrown : returned); });
}

bool Provider::Lists(const Operation& operation) const {
  return std::ranges::any_of(library_.kernels(), [&](const TenonKernelDef& kernel) {
    return operation.op == kernel.op && operation.domain == kernel.domain;
  });
}

Provider::~Provider() {
  if (def_.destroy != nullptr && !library_.IsInherited()) def_.destroy(state_);
}

const Schema* Provider::FindCustomSchema(const Operation& operation) const {
  for (const Schema& schema : custom_schemas_) {
    if (schema.Covers(operation)) return &schema;
  }
  return nullptr;
}

void Provider::InferCustom(ShapeContext& context) {
  const auto& schema = static_cast<const CustomSchema&>(*context.bound().schema());
  const auto allocate_later = [](size_t) {};
  Call call(*schema.provider, &context.bound());
  call.may_set_types = !context.running();
  call.allocate_output.emplace(allocate_later);
  schema.provider->Invoke([&] { return schema.kernel->infer(schema.kernel->user, &call); });
}

std::optional<std::string> Provider::Ask(const Call& call,
                                         absl::FunctionRef<TenonError*()> question) const {
  OwnedError refusal;
  Invoke([&] {
    refusal.reset(question());
    return nullptr;
  });
  if (!refusal) return std::nullopt;
  if (refusal->code == TENON_OUT_OF_MEMORY) ThrowIfFailed(call.Explain(refusal.release()));
  return std::move(refusal->message);
}

std::optional<std::string> Provider::Choose(const BoundNode& subgraph,
                                            std::span<int32_t> parts) const {
  const Call call(*this, &subgraph);
  return Ask(call, [&] { return def_.choose(&call, parts.data()); });
}

const char* Provider::devices() const {
  const char* list = def_.devices != nullptr ? def_.devices() : nullptr;
  return list != nullptr ? list : "";
}

TenonTarget Provider::Target() const {
  TenonTarget target = {.size = sizeof(TenonTarget)};
  if (def_.describe_target != nullptr) def_.describe_target(state_, &target);
  return target;
}

const TenonKernelDef* Provider::FindKernel(const BoundNode& bound, std::string& reason) const {
  const Operation& node = bound.operation();
  reason.clear();
  for (const TenonKernelDef& kernel : std::span(def_.kernels, def_.kernel_count)) {
    if (node.op != kernel.op || node.domain != kernel.domain) continue;
    const ElementType type = bound.DataType();
    if (node.opset < kernel.first_opset || node.opset > kernel.last_opset) {
      if (reason.empty()) reason = Text("no kernel for opset ", node.opset);
    } else if (Bits(type) == 0 || ((kernel.types >> type) & 1) == 0) {
      reason = Text("no kernel for ", type);
    } else if ((InputsWith(TENON_SPARSE, bound) & ~kernel.sparse_inputs) != 0) {
      reason = "no kernel for sparse weights";
    } else if ((InputsWith(TENON_NARROW, bound) & ~kernel.narrow_inputs) != 0) {
      reason = "no kernel for weights of 16 bits";
    } else if (!TakesKinds(kernel, bound)) {
      reason = "no kernel for a sequence, map or optional";
    } else {
      const Call call(*this, &bound);
      std::optional<std::string> refusal =
          kernel.check == nullptr ? std::nullopt
                                  : Ask(call, [&] { return kernel.check(kernel.user, &call); });
      if (!refusal) return &kernel;
      reason.swap(*refusal);
    }
  }
  if (reason.empty()) reason = "no kernel";
  return nullptr;
}

std::optional<std::string> Provider::Decline(const BoundNode& node) const {
  std::string reason;
  if (FindKernel(node, reason) != nullptr) return std::nullopt;
  return reason;
}

Kernel Provider::Prepare(const Call& call) const {
  TenonKernel kernel = {.size = sizeof(TenonKernel)};
  if (compiles_subgraphs()) {
    Invoke([&] { return call.Explain(def_.compile(&call, &kernel)); });
  } else {
    std::string reason;
    const TenonKernelDef* def = FindKernel(*call.bound, reason);
    if (def == nullptr) Fail(TENON_UNSUPPORTED, name(), ": ", reason);
    Invoke([&] { return call.Explain(def->prepare(def->user, &call, &kernel)); });
  }
  Kernel prepared(kernel, library_);
  RequireTasksFinished(call);
  if (kernel.run == nullptr) {
    Fail(TENON_PROVIDER_ERROR, "provider \"", name(), "\" prepared no function to run");
  }
  return prepared;
}

void Provider::RequireTasksFinished(const Call& call) const {
  if (call.task_failure) {
    Invoke([&]() -> TenonError* { std::rethrow_exception(call.task_failure); });
  }
}

std::shared_ptr<void> Provider::StartRun() const {
  if (def_.start_run == nullptr) return nullptr;
  void* run = nullptr;
  const Call call(*this, nullptr);
  Invoke([&] { return def_.start_run(&call, &run); });
  return {run, [this](void* state) {
            if (def_.finish_run != nullptr) def_.finish_run(state_, state);
          }};
}

Storage Provider::Allocate(size_t bytes, void* run) const {
  if (bytes == 0) return {.memory = Memory::kDevice};
  Charge charge(bytes);
  void* handle = nullptr;
  const Call call(*this, nullptr, run);
  Invoke([&] { return def_.device->allocate(&call, bytes, &handle); });
  return {handle,
          {handle,
           [this, charge = std::move(charge)](void* own) {
             if (!library_.IsInherited()) def_.device->release(state_, own);
           }},
          Memory::kDevice};
}

void Provider::Upload(const Tensor& source, const Tensor& target, void* run) const {
  if (source.bytes() == 0) return;
  const Call call(*this, nullptr, run);
  Invoke([&] { return def_.device->upload(&call, target.data(), source.data(), source.bytes()); });
}

void Provider::Download(const Tensor& source, const Tensor& target, void* run) const {
  if (source.bytes() == 0) return;
  const Call call(*this, nullptr, run);
  Invoke(
      [&] { return def_.device->download(&call, target.data(), source.data(), source.bytes()); });
}

Tensor Provider::Fetch(const Tensor& source) const {
  Tensor copy = Tensor::Allocate(source.type(), source.shape());
  Download(source, copy, nullptr);
  return copy;
}

void Provider::Wait(void* run) const {
  if (!has_device() || def_.device->wait == nullptr) return;
  const Call call(*this, nullptr, run);
  Invoke([&] { return def_.device->wait(&call); });
}

}  // namespace tenon::core
