// Registering custom operators, and offering them to Tenon. An OrtCustomOp has only the fields of
// the version that it was compiled with.

#include "drop_in/custom_op_provider.h"

#include <climits>
#include <cstdio>

#include "drop_in/kernel.h"
#include "drop_in/session_options.h"
#include "tenon/node.hpp"

struct OrtCustomOpDomain {
  std::string name;
  std::vector<const OrtCustomOp*> operators{};
};

namespace tenon::drop_in {
namespace {

// The inputs or the outputs that an operator declares. The last may stand for any number.
struct Parameters {
  static Parameters OfInputs(const OrtCustomOp& op) {
    return {op, op.GetInputTypeCount(&op), op.GetInputType,
            op.version >= 8 ? op.GetInputCharacteristic : nullptr};
  }
  static Parameters OfOutputs(const OrtCustomOp& op) {
    return {op, op.GetOutputTypeCount(&op), op.GetOutputType,
            op.version >= 8 ? op.GetOutputCharacteristic : nullptr};
  }

  OrtCustomOpInputOutputCharacteristic Kind(size_t index) const {
    return get_kind != nullptr ? get_kind(&op, index) : INPUT_OUTPUT_REQUIRED;
  }
  // kUndefined means any type.
  ElementType Type(size_t index) const {
    return FromPeer(get_type(&op, std::min(index, count - 1)));
  }

  void RequireFit(const TenonTensors& operands, std::string_view side) const {
    Require(operands.count <= count || (count > 0 && Kind(count - 1) == INPUT_OUTPUT_VARIADIC),
            "the operator has ", count, " ", side, "s, not ", operands.count);
    for (size_t i = 0; i < count; ++i) {
      Require(
          Kind(i) != INPUT_OUTPUT_REQUIRED || (i < operands.count && operands.items[i] != nullptr),
          side, " ", i, " is missing");
    }
  }

  const OrtCustomOp& op;
  size_t count;
  decltype(OrtCustomOp::GetInputType) get_type;
  decltype(OrtCustomOp::GetInputCharacteristic) get_kind;
};

void RequireFits(const OrtCustomOp& op, const TenonNode& node) {
  const Parameters inputs = Parameters::OfInputs(op);
  inputs.RequireFit(node.inputs, "input");
  Parameters::OfOutputs(op).RequireFit(node.outputs, "output");
  for (size_t i = 0; i < node.inputs.count; ++i) {
    const TensorView input(node.inputs.items[i]);
    if (!input || input.type() == kUndefined || inputs.Type(i) == kUndefined) continue;
    Require(input.type() == inputs.Type(i), "input ", i, " should be ", inputs.Type(i), ", but is ",
            input.type());
  }
}

// An output of any type gets it from the operator's own inference, or else from its first input of
// any type. Shapes are left to the kernel, which may contradict what it has inferred.
void InferTypes(const CustomOpProvider& provider, const TenonCall& call) {
  const NodeView node(call.node);
  const OrtCustomOp& op = provider.Choose(*call.node);
  const Parameters inputs = Parameters::OfInputs(op);
  const Parameters outputs = Parameters::OfOutputs(op);
  for (size_t i = 0; i < node.output_count(); ++i) {
    if (!node.output(i)) continue;
    ElementType type = outputs.Type(i);
    if (type == kUndefined) type = node.output(i).type();
    if (type == kUndefined) type = InferredType(op, *call.node, i);
    for (size_t j = 0; j < node.input_count() && type == kUndefined; ++j) {
      if (node.input(j) && inputs.Type(j) == kUndefined) type = node.input(j).type();
    }
    tenon::detail::ThrowIfFailed(call.host->shape_output(&call, i, type, -1, nullptr));
  }
}

// Runs a callback of the provider, and gives the host what it throws.
template <class Body>
TenonError* Reporting(const TenonCall* call, const Body& body) {
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    return call->host->error(error.code(), error.what());
  } catch (const std::exception& error) {
    return call->host->error(TENON_PROVIDER_ERROR, error.what());
  }
}

const CustomOpProvider& ProviderOf(const void* user) {
  return *static_cast<const CustomOpProvider*>(user);
}

TenonError* CheckNode(const void* user, const TenonCall* call) {
  return Reporting(call, [&] { ProviderOf(user).Choose(*call->node); });
}

TenonError* InferNode(const void* user, const TenonCall* call) {
  return Reporting(call, [&] { InferTypes(ProviderOf(user), *call); });
}

TenonError* PrepareNode(const void* user, const TenonCall* call, TenonKernel* kernel) {
  return Reporting(call, [&] {
    kernel->state = new CustomKernel(ProviderOf(user), *call);
    kernel->destroy = [](void* state) { delete static_cast<CustomKernel*>(state); };
    kernel->run = [](const void* state, const TenonCall* run) {
      return Reporting(run, [&] { static_cast<const CustomKernel*>(state)->Compute(*run); });
    };
  });
}

void Register(OrtSessionOptions& options, void* library, const char* function) {
  const auto found = reinterpret_cast<RegisterCustomOpsFn>(FindFunction(library, function));
  Require(found != nullptr, "there is no function ", function, " to register custom operators");
  ThrowIfFailed(found(&options, &ApiBase()));
}

}  // namespace

CustomOpProvider::CustomOpProvider(std::string name, const OrtSessionOptions& options,
                                   OrtLogger logger)
    : name_(std::move(name)), logger_(std::move(logger)), config_(options.config) {
  for (const OrtCustomOpDomain* domain : options.domains) {
    for (const OrtCustomOp* op : domain->operators) {
      const char* device = op->GetExecutionProviderType(op);
      if (device != nullptr && std::string_view(device) != "CPUExecutionProvider") continue;
      operators_.push_back({domain->name == "ai.onnx" ? "" : domain->name, op});
    }
  }
  for (const auto& [domain, op] : operators_) {
    const auto version = [&, op = op](auto OrtCustomOp::* getter, int fallback) {
      return op->version >= 17 && op->*getter != nullptr ? (op->*getter)(op) : fallback;
    };
    kernels_.push_back({.domain = domain.c_str(),
                        .op = op->GetName(op),
                        .first_opset = version(&OrtCustomOp::GetStartVersion, 1),
                        .last_opset = version(&OrtCustomOp::GetEndVersion, INT_MAX),
                        .types = kEveryType.bits,
                        .user = this,
                        .check = CheckNode,
                        .prepare = PrepareNode,
                        .infer = InferNode});
  }
  table_ = {.size = sizeof(TenonProviderDef),
            .abi_version = TENON_ABI_VERSION,
            .name = name_.c_str(),
            .kernels = kernels_.data(),
            .kernel_count = kernels_.size(),
            .kernel_size = sizeof(TenonKernelDef)};
}

const OrtCustomOp& CustomOpProvider::Choose(const TenonNode& node) const {
  const NodeView view(&node);
  std::string reason;
  for (size_t i = 0; i < kernels_.size(); ++i) {
    const TenonKernelDef& kernel = kernels_[i];
    if (view.op() != kernel.op || view.domain() != kernel.domain ||
        node.opset < kernel.first_opset || node.opset > kernel.last_opset) {
      continue;
    }
    try {
      RequireFits(*operators_[i].definition, node);
      return *operators_[i].definition;
    } catch (const Error& error) {
      reason = error.what();
    }
  }
  Fail(TENON_INVALID_MODEL, reason);
}

void DefineCustomOpEntries(OrtApi& api) {
  Define(api.CreateCustomOpDomain,
         [](std::string_view name) { return new OrtCustomOpDomain{std::string(name)}; });
  api.ReleaseCustomOpDomain = Delete;
  Define(api.CustomOpDomain_Add,
         [](OrtCustomOpDomain& domain, const OrtCustomOp& op) { domain.operators.push_back(&op); });
  Define(api.AddCustomOpDomain, [](OrtSessionOptions& options, OrtCustomOpDomain& domain) {
    options.domains.push_back(&domain);
  });
  Define(api.RegisterCustomOpsLibrary,
         [](OrtSessionOptions& options, std::string_view path, void*& library) {
           library = nullptr;  // The caller closes it if it is not null, even after an error.
           library = OpenLibrary(PathOf(path));
           Register(options, library, "RegisterCustomOps");
         });
  // The library stays loaded, since values and sessions may outlive the options.
  Define(api.RegisterCustomOpsLibrary_V2, [](OrtSessionOptions& options, PathView path) {
    Register(options, OpenLibrary(path), "RegisterCustomOps");
  });
  Define(api.RegisterCustomOpsUsingFunction, [](OrtSessionOptions& options, std::string_view name) {
    Register(options, /*library=*/nullptr, std::string(name).c_str());
  });
}

}  // namespace tenon::drop_in

const TenonProviderDef* TenonLoadOrtOperators(const char* path, char* problem,
                                              size_t room) noexcept {
  namespace drop_in = tenon::drop_in;
  try {
    OrtSessionOptions options;
    drop_in::ThrowIfFailed(
        drop_in::Api().RegisterCustomOpsLibrary_V2(&options, tenon::PathOf(path).c_str()));
    return &(new drop_in::CustomOpProvider(path, options, {}))->table();
  } catch (const std::exception& error) {
    std::snprintf(problem, room, "%s", error.what());
    return nullptr;
  }
}
