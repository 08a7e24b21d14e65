#include "core/compiler/composites/rank_switch.h"

#include <algorithm>
#include <optional>

#include "core/compiler/import/limits.h"
#include "core/compiler/passes/infer.h"
#include "core/schema/hosted.h"

namespace tenon::core {
namespace {

Graph BranchFor(Model& model, Node variant, Value* input, size_t rank, ExpandVariant expand) {
  Graph branch;
  Value* ranked = model.NewValue(Text(input->name, "/rank", rank),
                                 Tensor(input->type(), Dims::Filled(rank, kUnknown)));
  model.NameUnknownDims(ranked->tensor);
  branch.inputs = {ranked};
  std::ranges::replace(variant.inputs, input, ranked);
  for (Value*& output : variant.outputs) {
    if (output == nullptr) continue;
    output = model.NewValue(Text(output->name, "/rank", rank), Tensor(output->type()));
    branch.outputs.push_back(output);
  }
  branch.nodes = expand(variant);
  return branch;
}

}  // namespace

Node SwitchOnRank(Model& model, const Node& node, Value* input, ExpandVariant expand) {
  Node choice(kByRankSchema, {input}, node.outputs);
  choice.name = node.name;
  std::erase(choice.outputs, nullptr);
  // If no rank fits, the most helpful error is that of the rank with which the formula got
  // furthest.
  std::optional<Error> best_error;
  size_t furthest = 0;
  for (size_t rank = 0; rank <= TENON_MAX_RANK; ++rank) {
    const size_t before = model.values().size();
    RequireFewNodes(before);
    try {
      choice.branches.push_back(BranchFor(model, node, input, rank, expand));
    } catch (const Error& error) {
      if (error.code() == TENON_OUT_OF_MEMORY) throw;
      choice.attribute_list.SetString(RankRefusalName(rank), error.what());
      if (model.values().size() - before < furthest) continue;
      furthest = model.values().size() - before;
      best_error = error;
    }
  }
  if (choice.branches.empty() && best_error) Fail(best_error->code(), best_error->what());
  InferByRank({model, choice, nullptr});
  return choice;
}

}  // namespace tenon::core
