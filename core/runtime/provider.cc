#include "core/runtime/provider.h"

#include <algorithm>

#include "core/ops/signature.h"
#include "core/runtime/c_error.h"

namespace tenon::core {
namespace {

void RequireKnownOptions(const TenonProviderDef& def, std::span<const TenonEntry> options) {
  const std::span known(def.options, def.option_count);
  for (const TenonEntry& option : options) {
    Require(option.key != nullptr && option.value != nullptr, "an option's name or value is null");
    const std::string_view key = option.key;
    if (std::ranges::any_of(known, [&](const TenonEntry& entry) { return entry.key == key; })) {
      continue;
    }
    std::string names;
    for (const TenonEntry& entry : known) names += Text(" ", entry.key);
    Fail(TENON_INVALID_ARGUMENT, "there is no option \"", key, "\"; it has",
         names.empty() ? " none" : ":", names);
  }
}

}  // namespace

Kernel::Kernel(const TenonKernel& kernel)
    : state_(
          kernel.state, kernel.destroy != nullptr ? kernel.destroy : [](void*) {}),
      run_(kernel.run),
      in_place_(kernel.in_place) {
  if (run_ == nullptr) Fail(TENON_PROVIDER_ERROR, "the provider prepared no function to run");
}

void Kernel::Run(const Call& call) const { ThrowIfFailed(run_(state_.get(), &call)); }

Provider::Provider(Runtime& runtime, const ProviderLibrary& library, int threads,
                   std::span<const TenonEntry> options)
    : runtime_(runtime), def_(library.def()), threads_(threads) {
  for (const TenonKernelDef& kernel : library.kernels()) {
    if (kernel.infer == nullptr) continue;
    const Rule rule = {.domain = kernel.domain,
                       .op = kernel.op,
                       .first_opset = kernel.first_opset,
                       .last_opset = kernel.last_opset,
                       .shape = InferCustom,
                       .shape_inputs = kernel.shape_inputs};
    rules_.push_back({rule, this, &kernel});
  }
  Within([&] { return Text("provider \"", name(), "\""); },
         [&] {
           RequireKnownOptions(def_, options);
           if (def_.create == nullptr) return;
           const Call call(*this, nullptr);
           ThrowIfFailed(def_.create(&call, options.data(), options.size(), &state_));
         });
}

Provider::~Provider() {
  if (def_.destroy != nullptr) def_.destroy(state_);
}

const Rule* Provider::FindRule(const Node& node) const {
  const auto found =
      std::ranges::find_if(rules_, [&](const Rule& rule) { return rule.Covers(node); });
  return found != rules_.end() ? &*found : nullptr;
}

void Provider::InferCustom(RuleContext& context) {
  const auto& rule = static_cast<const CustomRule&>(*context.bound().node().rule);
  const auto allocate_later = [](size_t) {};
  Call call(*rule.provider, &context.bound());
  call.may_set_types = !context.running();
  call.allocate_output.emplace(allocate_later);
  ThrowIfFailed(rule.kernel->infer(rule.kernel->user, &call));
}

const TenonKernelDef* Provider::FindKernel(const BoundNode& bound, std::string& reason) const {
  const Node& node = bound.node();
  reason.clear();
  for (const TenonKernelDef& kernel : std::span(def_.kernels, def_.kernel_count)) {
    if (node.op != kernel.op || node.domain != kernel.domain) continue;
    const ElementType type = DataType(node);
    if (node.opset < kernel.first_opset || node.opset > kernel.last_opset) {
      if (reason.empty()) reason = Text("no kernel for opset ", node.opset);
    } else if (Bits(type) == 0 || ((kernel.types >> type) & 1) == 0) {
      reason = Text("no kernel for ", type);
    } else {
      const Call call(*this, &bound);
      TenonError* refusal = kernel.check != nullptr ? kernel.check(kernel.user, &call) : nullptr;
      if (refusal == nullptr) return &kernel;
      if (refusal->code == TENON_OUT_OF_MEMORY) ThrowIfFailed(refusal);
      reason.swap(refusal->message);
      ReleaseError(refusal);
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
    ThrowIfFailed(def_.compile(&call, &kernel));
    return Kernel(kernel);
  }
  std::string reason;
  const TenonKernelDef* def = FindKernel(*call.bound, reason);
  if (def == nullptr) Fail(TENON_UNSUPPORTED, name(), ": ", reason);
  ThrowIfFailed(def->prepare(def->user, &call, &kernel));
  return Kernel(kernel);
}

std::shared_ptr<void> Provider::StartRun() const {
  if (def_.start_run == nullptr) return nullptr;
  void* run = nullptr;
  const Call call(*this, nullptr);
  ThrowIfFailed(def_.start_run(&call, &run));
  return {run, [this](void* state) {
            if (def_.finish_run != nullptr) def_.finish_run(state_, state);
          }};
}

Storage Provider::Allocate(size_t bytes, void* run) const {
  if (bytes == 0) return {.memory = Memory::kDevice};
  void* handle = nullptr;
  const Call call(*this, nullptr, run);
  ThrowIfFailed(def_.device->allocate(&call, bytes, &handle));
  return {
      handle, {handle, [this](void* own) { def_.device->release(state_, own); }}, Memory::kDevice};
}

void Provider::Upload(const Tensor& source, const Tensor& target, void* run) const {
  if (source.bytes() == 0) return;
  const Call call(*this, nullptr, run);
  ThrowIfFailed(def_.device->upload(&call, target.data(), source.data(), source.bytes()));
}

void Provider::Download(const Tensor& source, const Tensor& target, void* run) const {
  if (source.bytes() == 0) return;
  const Call call(*this, nullptr, run);
  ThrowIfFailed(def_.device->download(&call, target.data(), source.data(), source.bytes()));
}

}  // namespace tenon::core
