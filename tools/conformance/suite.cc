#include "tools/conformance/suite.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "core/schema/signature.h"
#include "op_reduction/catalog.h"
#include "tenon/geometry.hpp"
#include "tools/conformance/generators.h"
#include "tools/conformance/oracle.h"
#include "tools/conformance/write_onnx.h"

namespace tenon::conformance {
namespace {

constexpr ElementType kTypes[] = {kFloat32, kFloat64, kFloat16, kBfloat16, kInt64, kInt32, kInt16,
                                  kInt8,    kUint64,  kUint32,  kUint16,   kUint8, kBool};

// How many seeds are tried for operands that suit a generator.
constexpr int kMostDraws = 2'000;

// Returns the types that ONNX allows, where kernels tend to list more.
TypeSet AllowedTypes(std::string_view op) {
  if (op == "Erf") return kFloats;
  if (op == "LabelEncoder") return {kFloat32, kFloat64, kInt64, kInt32, kInt16};
  if (op == "TreeEnsemble") return {kFloat32, kFloat64, kFloat16};
  TypeSet all;
  for (const ElementType type : kTypes) all = all | TypeSet{type};
  return all;
}

bool Takes(const TenonKernelDef& kernel, ElementType type) {
  return AllowedTypes(kernel.op).contains(type) && ((kernel.types >> type) & 1) != 0;
}

// Returns whether the kernel runs a standard operator together with the DequantizeLinear and
// QuantizeLinear nodes around it.
bool IsQuantizedGroup(const TenonKernelDef& kernel) {
  return kernel.domain == std::string_view(kQuantizedDomain);
}

const Generator* GeneratorOf(const TenonKernelDef& kernel) {
  return FindGenerator(IsQuantizedGroup(kernel) ? kOnnxDomain : kernel.domain, kernel.op);
}

// Returns the opsets of ONNX's domain at which both the provider and Tenon have the operator.
std::vector<int> Opsets(const TenonKernelDef& kernel) {
  if (*kernel.domain != '\0' && !IsQuantizedGroup(kernel)) return {kLatestOpset};
  // ONNX's checker refuses the deprecated first form of GroupNormalization.
  const int first = kernel.op == std::string_view("GroupNormalization") ? 21
                    : IsQuantizedGroup(kernel)                          ? 13
                                                                        : 7;
  std::vector<int> opsets;
  for (int opset = std::max(kernel.first_opset, first);
       opset <= std::min(kernel.last_opset, kLatestOpset); ++opset) {
    if (reduction::FindOperator({"", opset, kernel.op}) != nullptr) opsets.push_back(opset);
  }
  return opsets;
}

// Returns whether the operator is a view, such as Reshape. The host runs a view itself unless the
// view follows a node of a provider's subgraph, so PlanSuite puts another node before it.
bool IsView(const TenonKernelDef& kernel) {
  const reduction::Operator* entry =
      reduction::FindOperator({kernel.domain, kLatestOpset, kernel.op});
  return entry != nullptr && !entry->needs_kernel() && entry->parts.empty();
}

bool CanChain(const TenonKernelDef& kernel, std::string_view domain, ElementType type) {
  const Generator* generator = kernel.domain == domain ? GeneratorOf(kernel) : nullptr;
  return generator != nullptr && generator->chains == Chains::kYes && Takes(kernel, type) &&
         !Opsets(kernel).empty();
}

// A quantized chain has only two nodes, since each further one could add a step to the error.
void ExtendChain(Draft& draft, const Plan& plan) {
  const bool is_long = plan.subject == "chain" && !plan.is_quantized;
  for (int64_t more = is_long ? draft.Pick(1, 4) : 1; more > 0; --more) {
    const TenonKernelDef& next = *plan.kernels[draft.Pick(1, std::ssize(plan.kernels) - 1)];
    if (std::ranges::count(Opsets(next), draft.opset()) == 0) continue;
    draft.ContinueChain();
    GeneratorOf(next)->generate(draft, next.op);
  }
}

std::optional<Case> TryToDraw(const Plan& plan, const Recipe& recipe) {
  Draft draft(recipe);
  try {
    GeneratorOf(*plan.kernels[0])->generate(draft, plan.kernels[0]->op);
    if (plan.kernels.size() > 1) ExtendChain(draft, plan);
  } catch (const UnsuitableOperand&) {
    return std::nullopt;
  }
  Case test = draft.Finish();
  ComputeOutputs(test);
  return test;
}

// Draws a case, trying further seeds until one suits the generators. If the model has free sizes
// and other sizes give the identical model, a second data set is added.
std::vector<Case> Draw(const Plan& plan, Recipe recipe) {
  std::optional<Case> first = TryToDraw(plan, recipe);
  for (int draws = 1; !first; ++draws) {
    if (draws == kMostDraws) {
      Fail(TENON_UNSUPPORTED, "no operand of at most ", recipe.most_elements, " elements suits it");
    }
    ++recipe.seed;
    first = TryToDraw(plan, recipe);
  }
  if (!first->has_free_sizes) return {*first};
  ++recipe.size_seed;
  const std::optional<Case> second = TryToDraw(plan, recipe);
  if (second && SerializeModel(*second) == SerializeModel(*first)) return {*first, *second};
  return {*first};
}

// Returns whether the tensor is the scales of a Resize, which are float32 for any type of data.
bool IsScales(const Case& test, const Input& tensor) {
  return std::ranges::any_of(test.nodes, [&](const Node& node) {
    return node.op == "Resize" && node.inputs.size() > 2 && node.inputs[2] == tensor.name;
  });
}

void Retype(Case& test, ElementType type) {
  for (std::vector<Input>* tensors : {&test.constants, &test.inputs, &test.outputs}) {
    for (Input& tensor : *tensors) {
      if (tensor.value.type() == kFloat32 && !IsScales(test, tensor)) {
        tensor.value = Convert(tensor.value, type);
      }
    }
  }
}

}  // namespace

std::vector<Plan> PlanSuite(const TenonProviderDef& provider, int count, uint64_t seed) {
  std::vector<Plan> plans;
  std::map<std::string, int> numbers;
  const auto add = [&](const std::string& subject, std::vector<const TenonKernelDef*> kernels,
                       ElementType type) {
    // The name becomes a folder's name. A provider's table may hold any text, so only the names of
    // operators that the kit knows are used.
    const std::string stem =
        Text(GeneratorOf(*kernels[0]) != nullptr ? subject : "other", "_", type, "_");
    const std::string name = Text(stem, numbers[stem]++);
    const bool is_quantized =
        IsQuantizedGroup(*kernels[0]) || subject.ends_with("QuantizeLinear") ||
        subject.find("QLinear") != std::string::npos || subject.ends_with("QGemm");
    plans.push_back({name, subject, std::move(kernels), type,
                     std::hash<std::string>()(name + std::to_string(seed)), is_quantized});
  };
  const std::span kernels(provider.kernels, provider.kernel_count);
  for (const TenonKernelDef& kernel : kernels) {
    const std::string subject = Text(kernel.domain, *kernel.domain == '\0' ? "" : ".", kernel.op);
    std::vector<ElementType> types;
    std::ranges::copy_if(kTypes, std::back_inserter(types),
                         [&](ElementType type) { return Takes(kernel, type); });
    if (GeneratorOf(kernel) == nullptr || Opsets(kernel).empty() || types.empty()) {
      add(subject, {&kernel}, kUndefined);
      continue;
    }
    for (const ElementType type : types) {
      // The first type, usually float32, gets as many cases as all other types together.
      const int64_t share = type == types[0] ? count : CeilDiv(count, std::ssize(types) - 1);
      std::vector<const TenonKernelDef*> links = {&kernel};
      const auto leader = std::ranges::find_if(kernels, [&](const TenonKernelDef& other) {
        return CanChain(other, kOnnxDomain, type) && !IsView(other);
      });
      if (IsView(kernel) && leader != kernels.end()) links.insert(links.begin(), &*leader);
      for (int64_t i = 0; i < share; ++i) add(subject, links, type);
    }
  }
  for (const ElementType type : {kFloat32, kFloat16, kInt8, kUint8}) {
    const char* domain = kFloats.contains(type) ? kOnnxDomain : kQuantizedDomain;
    std::vector<const TenonKernelDef*> links = {nullptr};
    for (const TenonKernelDef& kernel : kernels) {
      if (CanChain(kernel, domain, type)) links.push_back(&kernel);
    }
    for (int i = 0; links.size() > 1 && i < 3 * count; ++i) {
      links[0] = links[1 + i % (links.size() - 1)];
      add("chain", links, type);
    }
  }
  return plans;
}

std::vector<Case> Generate(const Plan& plan, int64_t most_elements, bool has_fixed_shapes) {
  const TenonKernelDef& kernel = *plan.kernels[0];
  if (GeneratorOf(kernel) == nullptr) {
    Fail(TENON_UNSUPPORTED, "the kit has no generator for this operator: ",
         WhyNoGenerator(IsQuantizedGroup(kernel) ? kOnnxDomain : kernel.domain, kernel.op));
  }
  if (plan.type == kUndefined) {
    Fail(TENON_UNSUPPORTED, "the kit cannot make nodes of this operator, at its opsets and types");
  }
  // Most operators gained their other types in later opsets, so mainly single float32 nodes are
  // generated at older opsets.
  const std::vector<int> opsets = Opsets(kernel);
  const bool is_newest = plan.type != kFloat32 || plan.subject == "Equal" ||
                         plan.kernels.size() > 1 || plan.seed % 3 == 0;
  Recipe recipe = {plan.type, is_newest ? opsets.back() : opsets[plan.seed / 3 % opsets.size()],
                   plan.seed, most_elements};
  // Opset 28 takes integers away from ReduceLogSum and ReduceLogSumExp.
  if (plan.subject.starts_with("ReduceLogSum") && !kFloats.contains(plan.type)) {
    recipe.opset = std::min(recipe.opset, 27);
  }
  if (IsQuantizedGroup(kernel)) recipe.quantized = std::exchange(recipe.type, kFloat32);
  recipe.has_fixed_shapes = has_fixed_shapes;
  recipe.is_coarse = Bits(plan.type) == 16;
  try {
    return Draw(plan, recipe);
  } catch (const Error& error) {
    const bool has_stand_in = kFloats.contains(recipe.type) && recipe.type != kFloat32;
    if (error.code() != TENON_UNSUPPORTED || !has_stand_in) throw;
  }
  // The CPU provider lacks this float type for the operator. So the case is generated and computed
  // in float32, and its tensors are converted afterwards.
  recipe.type = kFloat32;
  std::vector<Case> cases = Draw(plan, recipe);
  for (Case& test : cases) Retype(test, plan.type);
  return cases;
}

}  // namespace tenon::conformance
