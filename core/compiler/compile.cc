#include "core/compiler/compile.h"

#include <algorithm>
#include <cctype>
#include <span>
#include <string_view>
#include <unordered_map>

#include "core/compiler/passes/infer.h"
#include "core/compiler/passes/placement.h"
#include "core/compiler/passes/propagate.h"
#include "core/compiler/passes/warn.h"
#include "core/compiler/rewrites/rewrites.h"
#include "core/compiler/write_plan.h"

namespace tenon::core {
namespace {

// Makes the named values of the main graph further outputs of the model.
void AddOutputs(Model& model, std::span<const char* const> names) {
  if (names.empty()) return;
  std::unordered_map<std::string_view, size_t> wanted;
  for (const char* name : names) {
    Require(name != nullptr, "the name of an extra output is null");
    wanted.emplace(name, 0);
  }
  for (const Port& output : model.outputs) wanted.erase(output.name);
  for (const Node& node : model.graph.nodes) {
    for (Value* value : node.outputs) {
      if (value == nullptr || wanted.erase(value->name) == 0) continue;
      model.outputs.push_back({value->name});
      model.graph.outputs.push_back(value);
    }
  }
}

bool Names(const TenonDimension& dimension, const Port& input, size_t axis) {
  const std::string_view name = dimension.name;
  if (dimension.is_denotation == 0) return name == input.dim_names[axis];
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return std::ranges::equal(name, input.dim_denotations[axis], {}, lower, lower);
}

void FixDimensions(Model& model, std::span<const TenonDimension> dimensions) {
  for (const TenonDimension& fixed : dimensions) {
    Require(fixed.name != nullptr && *fixed.name != '\0' && fixed.size >= 0,
            "a fixed dimension has no name or a negative size");
    for (size_t i = 0; i < model.inputs.size(); ++i) {
      Port& input = model.inputs[i];
      Dims shape = input.declared.shape();
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (IsKnown(shape[axis]) || !Names(fixed, input, axis)) continue;
        shape[axis] = fixed.size;
        input.dim_names[axis].clear();
        input.declared.SetShape(shape);
        model.graph.inputs[i]->tensor.SetShape(shape);
      }
    }
  }
}

void FixInputShapes(Model& model, std::span<const TenonInputShape> shapes) {
  for (const TenonInputShape& fixed : shapes) {
    Require(fixed.name != nullptr && fixed.rank >= 0, "a fixed shape has no name or no rank");
    const size_t index = FindPort(model.inputs, "input", fixed.name);
    Port& input = model.inputs[index];
    const Shape shape(fixed.dims, static_cast<size_t>(fixed.rank));
    Require(std::ranges::all_of(shape, IsKnown), "a dimension is negative");
    // Some exporters declare no axes where they do not know the shape.
    if (input.declared.rank() > 0) RequireShapeFits(input, shape);
    input.declared.SetShape(shape);
    input.dim_names.resize(shape.size());
    input.dim_denotations.resize(shape.size());
    model.graph.inputs[index]->tensor.SetShape(shape);
  }
}

// Gives each free dimension of an input its symbol, and each node its operator's record.
void Resolve(Model& model, const Providers& providers) {
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    Require(model.inputs[i].declared.type() != kUndefined || !model.unsupported.empty(),
            "the input \"", model.inputs[i].name, "\" has no element type");
    model.NameUnknownDims(model.graph.inputs[i]->tensor);
  }
  ForEachNode(model.graph,
              [&](Node& node) { AssignSchema(model, node, providers.FindSchema(node)); });
  Link(model.graph);
}

void Optimize(Model& model, const Providers& providers, Rewriter& rewriter) {
  // These stages serve every provider.
  Propagate(model, &providers, &rewriter);
  rewriter.Run(Stage::kFold);
  ForgetSymbolicData(model);
  rewriter.Run(Stage::kFusion);

  rewriter.Run(Stage::kClaim);
  ClaimNodes(model, providers);

  // These work among the nodes of one provider, and make only what that provider accepts.
  rewriter.Run(Stage::kQuantize);
  rewriter.Run(Stage::kEpilogue);
  rewriter.Run(Stage::kProducts);
  rewriter.Run(Stage::kLayout);
  rewriter.Run(Stage::kCleanUp);  // The model's own Transposes may cancel the new ones.
  InsertCopies(model);
  rewriter.Run(Stage::kGroup);
}

}  // namespace

Plan Compile(const ModelSource& source, const Providers& providers,
             const TenonSessionOptions& options, absl::FunctionRef<void(const std::string&)> warn) {
  WarnOfUnknownDomains(providers, warn);
  Model model;
  Rewriter rewriter(model, providers, {options.disabled_rewrites, options.disabled_rewrite_count});
  const bool allows_newer_opsets = (options.flags & TENON_ALLOW_NEWER_OPSETS) != 0;
  BlameModel([&] { ImportModel(source, allows_newer_opsets, model); });
  AddOutputs(model, {options.extra_outputs, options.extra_output_count});
  FixInputShapes(model, {options.shapes, options.shape_count});
  FixDimensions(model, {options.dimensions, options.dimension_count});
  BlameModel([&] {
    Resolve(model, providers);
    if ((options.flags & TENON_NO_OPTIMIZE) == 0) {
      Optimize(model, providers, rewriter);
    } else {
      Propagate(model, &providers, nullptr);
      ClaimNodes(model, providers);
      InsertCopies(model);
    }
    GroupSubgraphs(model);
  });
  WarnOfIdleProviders(model, providers, options.own_provider_count, warn);
  return WritePlan(model, providers);
}

}  // namespace tenon::core
