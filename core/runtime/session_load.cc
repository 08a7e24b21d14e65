// A session's way from a model's bytes to a program.

#include <algorithm>
#include <utility>

#include "core/ops/infer.h"
#include "core/optimize/rewrites.h"
#include "core/optimize/simplify.h"
#include "core/platform/process.h"
#include "core/runtime/session.h"

namespace tenon::core {
namespace {

Providers CreateProviders(Runtime& runtime, const TenonSessionOptions& options) {
  Require(options.threads >= 0 && options.threads <= ThreadPool::kMaxThreads,
          "the thread count must be from 0 to ", ThreadPool::kMaxThreads, ", not ",
          options.threads);
  const int threads =
      options.threads > 0 ? options.threads : std::min(UsableProcessors(), ThreadPool::kMaxThreads);
  Providers providers;
  const auto add = [&](const TenonProviderChoice& choice) {
    Require(choice.name != nullptr, "a provider's name is null");
    const ProviderLibrary& library = runtime.Find(choice.name);
    const std::string_view name = library.def().name;
    for (const auto& earlier : providers.all) {
      Require(earlier->name() != name, "two of the providers are named \"", name, "\"");
    }
    providers.all.push_back(std::make_unique<Provider>(
        runtime, library, threads, std::span(choice.options, choice.option_count),
        options.cache_folder));
    if (name == "cpu") providers.cpu = providers.all.back().get();
  };
  std::ranges::for_each(std::span(options.providers, options.provider_count), add);
  if (providers.cpu == nullptr) {
    providers.cpu_only_for_shapes =
        (options.flags & TENON_NO_FALLBACK) != 0 && !providers.all.empty();
    add({.name = "cpu"});
  }
  return providers;
}

// A check that fails while a model is being read is the model's fault.
void BlameModel(absl::FunctionRef<void()> stage) {
  try {
    stage();
  } catch (const Error& error) {
    throw Error(error.code() == TENON_INVALID_ARGUMENT ? TENON_INVALID_MODEL : error.code(),
                error.what());
  }
}

}  // namespace

Session::Session(std::shared_ptr<Runtime> runtime, const TenonSessionOptions& options)
    : runtime_(std::move(runtime)),
      budget_(options.memory_limit),
      providers_(CreateProviders(*runtime_, options)) {}

void Session::Load(const ModelSource& source, const TenonSessionOptions& options) {
  MemoryBudget::Scope scope(budget_);
  const bool allows_newer_opsets = (options.flags & TENON_ALLOW_NEWER_OPSETS) != 0;
  BlameModel([&] { ImportModel(source, allows_newer_opsets, model_); });
  AddOutputs({options.extra_outputs, options.extra_output_count});
  for (size_t i = 0; i < model_.inputs.size(); ++i) input_index_.emplace(model_.inputs[i].name, i);
  for (size_t i = 0; i < model_.outputs.size(); ++i) {
    output_index_.emplace(model_.outputs[i].name, i);
  }
  FixInputShapes({options.shapes, options.shape_count});
  BlameModel([&] {
    Optimize((options.flags & TENON_NO_OPTIMIZE) == 0);
    input_devices_ = DevicesThatRead(model_);
    for (const Value* output : model_.graph.outputs) {
      output_devices_.push_back(DeviceThatMakes(output));
    }
    program_ = std::make_unique<Program>(model_, (options.flags & TENON_LEND_MODEL) != 0);
  });
  scope.Keep();
}

void Session::AddOutputs(std::span<const char* const> names) {
  if (names.empty()) return;
  PortIndex wanted;
  for (const char* name : names) {
    Require(name != nullptr, "the name of an extra output is null");
    wanted.emplace(name, 0);
  }
  for (const Port& output : model_.outputs) wanted.erase(output.name);
  for (const Node& node : model_.graph.nodes) {
    for (Value* value : node.outputs) {
      if (value == nullptr || wanted.erase(value->name) == 0) continue;
      model_.outputs.push_back({value->name});
      model_.graph.outputs.push_back(value);
    }
  }
}

void Session::FixInputShapes(std::span<const TenonInputShape> shapes) {
  for (const TenonInputShape& fixed : shapes) {
    Require(fixed.name != nullptr && fixed.rank >= 0, "a fixed shape has no name or no rank");
    Port& input = model_.inputs[FindInput(fixed.name)];
    const Shape shape(fixed.dims, static_cast<size_t>(fixed.rank));
    Require(std::ranges::all_of(shape, IsKnown), "a dimension is negative");
    // Some exporters declare no axes where they do not know the shape.
    if (input.declared.rank() > 0) RequireShapeFits(input, shape);
    input.declared.SetShape(shape);
    input.dim_names.resize(shape.size());
    input.value->tensor.SetShape(shape);
  }
}

void Session::Optimize(bool enabled) {
  for (const Port& input : model_.inputs) {
    Require(input.declared.type() != kUndefined || !model_.unsupported.empty(), "the input \"",
            input.name, "\" has no element type");
    model_.NameUnknownDims(input.value->tensor);
  }
  ForEachNode(model_.graph, [&](Node& node) {
    const Rule* own = nullptr;
    for (const auto& provider : providers_.all) {
      if (own == nullptr) own = provider->FindRule(node);
    }
    AssignRule(model_, node, own);
  });
  const auto is_taken = [this](const Node& node) {
    return FirstTaker(providers_, node) < providers_.all.size();
  };
  if (enabled) {
    Simplify(
        model_, is_taken, [this](const BoundNode& node) { return Evaluate(node); },
        [this](const Node& node) {
          return providers_.all.size() > 1 ? FirstTaker(providers_, node) : 0;
        });
  } else {
    Analyze(model_, is_taken);
  }
  if (enabled) ClaimQuantizedGroups(model_, providers_);
  ClaimNodes(model_, providers_);
  const auto accepts = [this](const Node& node) {
    const Provider& provider = *node.provider;
    if (node.shows_parts && provider.compiles_subgraphs()) return false;
    const std::optional<std::string> reason = provider.Decline(BoundNode(node));
    if (reason && node.domain == kLoweredDomain && provider.Lists(node)) {
      model_.Record(node.op, node, Text(provider.name(), ": ", *reason));
    }
    return !reason;
  };
  if (enabled) Lower(Stage::kLower, model_, accepts);
  InsertCopies(model_);
  if (enabled) Lower(Stage::kGroup, model_, accepts);
  ForEachNode(model_.graph, [&](const Node& node) {
    if (node.shows_parts) model_.Record(node.op, node);
  });
  GroupSubgraphs(model_);
}

bool Session::Evaluate(const BoundNode& node) const {
  const Provider& cpu = *providers_.cpu;
  if (cpu.Decline(node)) return false;
  const auto has_elements = [](const Tensor* output) {
    return output != nullptr && output->count() > 0;
  };
  const Call call(cpu, &node);
  if (std::ranges::any_of(node.outputs(), has_elements)) cpu.Prepare(call).Run(call);
  return true;
}

}  // namespace tenon::core
