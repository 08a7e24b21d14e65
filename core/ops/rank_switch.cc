#include "core/ops/rank_switch.h"

#include <algorithm>
#include <optional>

#include "core/import/limits.h"
#include "core/ops/hosted.h"

namespace tenon::core {
namespace {

// An output has the rank that all branches agree on.
void DescribeOutputs(const Node& node) {
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Tensor& first = node.branches[0].outputs[i]->tensor;
    const auto agrees = [&](const Graph& branch) {
      const Tensor& own = branch.outputs[i]->tensor;
      return own.has_rank() && own.rank() == first.rank();
    };
    Tensor& output = node.outputs[i]->tensor;
    output.TypeLike(first);
    output.ForgetShape();
    if (std::ranges::all_of(node.branches, agrees)) {
      output.SetShape(Dims::Filled(first.rank(), kUnknown));
    }
  }
}

void InferByRank(const HostedLoad& load) {
  for (Graph& branch : load.node.branches) load.pass->run(branch, /*is_trial=*/false);
  DescribeOutputs(load.node);
}

// For each rank without a branch, an attribute says why that rank does not fit.
std::string RefusalName(size_t rank) { return Text("rank_", rank); }

void RunByRank(const HostedRun& run) {
  const TensorView input = run.input(0);
  const std::vector<Graph>& branches = run.node().branches;
  const auto branch = std::ranges::find(
      branches, input.rank(), [](const Graph& each) { return each.inputs[0]->tensor.rank(); });
  if (branch == branches.end()) {
    Fail(TENON_INVALID_ARGUMENT, "\"", run.node().input(0)->name, "\" has shape ", input.shape(),
         ": ", run.attributes().String(RefusalName(input.rank()), ""));
  }
  const std::vector<Tensor> results = run.run_body(branch - branches.begin(), {run.Take(0)});
  for (size_t i = 0; i < results.size(); ++i) run.Give(i, results[i]);
}

constexpr Rule kByRank = {.domain = kTenonDomain,
                          .op = "ByRank",
                          .signature = "T -> any?*",
                          .trait = Trait::kHosted,
                          .infer = InferByRank,
                          .run = RunByRank};

bool IsRead(const Value* output) { return output != nullptr && output->readers > 0; }

Graph BranchFor(Model& model, Node variant, Value* input, size_t rank,
                absl::FunctionRef<std::list<Node>(Node&)> expand) {
  Graph branch;
  Value* ranked = model.NewValue(Text(input->name, "/rank", rank),
                                 Tensor(input->type(), Dims::Filled(rank, kUnknown)));
  model.NameUnknownDims(ranked->tensor);
  ranked->readers = 1;
  branch.inputs = {ranked};
  std::ranges::replace(variant.inputs, input, ranked);
  for (Value*& output : variant.outputs) {
    if (output == nullptr) continue;
    Value* own = model.NewValue(Text(output->name, "/rank", rank), Tensor(output->type()));
    own->producer = &variant;
    own->readers = output->readers;
    if (IsRead(own)) branch.outputs.push_back(own);
    output = own;
  }
  branch.nodes = expand(variant);
  return branch;
}

}  // namespace

std::list<Node> SwitchOnRank(Model& model, const Node& node, Value* input,
                             absl::FunctionRef<std::list<Node>(Node&)> expand) {
  std::list<Node> nodes = {{.name = node.name,
                            .domain = Text(kByRank.domain),
                            .op = Text(kByRank.op),
                            .opset = 1,
                            .inputs = {input},
                            .origin = node.origin.empty() ? node.Label() : node.origin,
                            .rule = &kByRank}};
  Node& choice = nodes.front();
  // If no rank fits, the one with which the formula got furthest has the telling error.
  std::optional<Error> telling;
  size_t furthest = 0;
  for (size_t rank = 0; rank <= TENON_MAX_RANK; ++rank) {
    const size_t before = model.values().size();
    RequireFewNodes(before);
    try {
      choice.branches.push_back(BranchFor(model, node, input, rank, expand));
    } catch (const Error& error) {
      if (error.code() == TENON_OUT_OF_MEMORY) throw;
      choice.attribute_list.SetString(RefusalName(rank), error.what());
      if (model.values().size() - before < furthest) continue;
      furthest = model.values().size() - before;
      telling = error;
    }
  }
  if (choice.branches.empty() && telling) Fail(telling->code(), telling->what());
  for (Value* output : node.outputs) {
    if (!IsRead(output)) continue;
    output->producer = &choice;
    choice.outputs.push_back(output);
  }
  DescribeOutputs(choice);
  return nodes;
}

}  // namespace tenon::core
