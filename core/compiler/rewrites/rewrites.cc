#include "core/compiler/rewrites/rewrites.h"

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <utility>

#include "core/compiler/rewrites/match.h"

namespace tenon::core {

// One entry of rewrites.def.
struct ListEntry {
  Stage stage;
  const char* name;
  Proposal (*function)(const Match&);
  const char* formula;
  const char* makes;
};

namespace {

// Not an array, since a reduced build may keep none.
constexpr std::initializer_list<ListEntry> kKeptRewrites = {
#define REWRITE(stage, name, source, formula, makes) {Stage::k##stage, #name, name, formula, makes},
#include "kept/core/compiler/rewrites/rewrites.def"
#undef REWRITE
};

// A reduced build knows all the names too, so that the same options work with every build.
constexpr std::string_view kAllNames =
    ""
#define REWRITE(stage, name, ...) " " #name
#include "core/compiler/rewrites/rewrites.def"
#undef REWRITE
    " ";

// A reduced build keeps only the operators that a rewrite has matched or has declared. Checking
// that in every build lets the tests find a wrong declaration.
void RequireDeclared(const ListEntry& entry, const Match& match, const Node& made) {
  const Node& root = match.root();
  std::vector<const Node*> matched = match.inner_nodes();
  matched.push_back(&root);
  const auto is_same = [&](const Node* node) {
    return node->op == made.op && node->domain == made.domain;
  };
  const auto is_declared = [&](const MadeOperator& declared) {
    return declared.domain == made.domain && (declared.op == made.op || declared.op == "*");
  };
  if (root.branches.empty() && std::ranges::none_of(matched, is_same) &&
      std::ranges::none_of(MadeOperator::ParseList(entry.makes), is_declared)) {
    Fail(TENON_INTERNAL_ERROR, "the rewrite ", entry.name, " makes ", made.QualifiedOp(),
         ", but its line in rewrites.def does not say so");
  }
}

}  // namespace

struct Rewriter::Rewrite {
  const ListEntry* entry;
  Formula formula;
};

Rewriter::Rewriter(Model& model, const Providers& providers, std::span<const char* const> disabled)
    : model_(model), providers_(providers) {
  for (const char* name : disabled) {
    Require(name != nullptr, "the name of a disabled rewrite is null");
    const bool is_one_word = std::string_view(name).find(' ') == std::string_view::npos;
    Require(is_one_word && kAllNames.find(Text(" ", name, " ")) != std::string_view::npos,
            "there is no rewrite \"", name,
            "\"; there are:", kAllNames.substr(0, kAllNames.size() - 1));
  }
  for (const ListEntry& entry : kKeptRewrites) {
    const auto is_named = [&](std::string_view name) { return name == entry.name; };
    if (std::ranges::none_of(disabled, is_named)) {
      rewrites_.push_back({&entry, Formula::Parse(entry.formula)});
    }
  }
}

Rewriter::~Rewriter() = default;

void Rewriter::Run(Stage stage) {
  NumberNodes(model_.graph);
  RunIn(stage, model_.graph);
}

void Rewriter::RunIn(Stage stage, Graph& graph) {
  const bool is_backwards = stage == Stage::kFusion;
  // The boundary between the nodes that have had their turn and the others.
  auto boundary = is_backwards ? graph.nodes.end() : graph.nodes.begin();
  while (boundary != (is_backwards ? graph.nodes.begin() : graph.nodes.end())) {
    Node& node = is_backwards ? *std::prev(boundary) : *boundary;
    for (Graph& branch : node.branches) RunIn(stage, branch);
    const NodeRange range = RunAt(stage, node);
    boundary = is_backwards ? range.begin : range.end;
  }
}

NodeRange Rewriter::RunAt(Stage stage, const Node& node) {
  NodeRange range = {node.self, std::next(node.self)};
  for (const Rewrite& rewrite : rewrites_) {
    if (rewrite.entry->stage != stage) continue;
    if (range.begin == range.end) break;
    range = Try(rewrite, *std::prev(range.end)).value_or(range);
  }
  return range;
}

std::optional<NodeRange> Rewriter::Try(const Rewrite& rewrite, const Node& root) {
  const ListEntry& entry = *rewrite.entry;
  Match match(model_, providers_, rewrite.formula, root);
  Proposal patch;
  std::string first_refusal;
  const bool is_accepted = match.ForEach(/*root_may_be_group=*/entry.stage == Stage::kLayout, [&] {
    patch = entry.function(match);
    if (!patch) return false;
    for (Node& made : patch->nodes) {
      RequireDeclared(entry, match, made);
      if (root.branches.empty()) made.made_by = entry.name;
      made.subgraph = made.provider == root.provider ? root.subgraph : 0;
    }
    const std::optional<std::string> refusal = WhyRefused(root, *patch);
    if (refusal && first_refusal.empty()) first_refusal = *refusal;
    return !refusal;
  });
  // Placement reports on a fusion, since only then is it known whether a provider takes it.
  const bool is_reported = is_accepted ? entry.stage != Stage::kFusion : !first_refusal.empty();
  if (is_reported && entry.stage != Stage::kCleanUp) {
    model_.fusions.push_back({entry.name, root.Name(), is_accepted ? "" : first_refusal});
  }
  if (!is_accepted || !patch) return std::nullopt;
  return ApplyPatch(root, *std::move(patch));
}

// Returns why a patch cannot be applied. The reason is empty if it would not interest the user,
// because this build or the node's provider does not have the new operator at all.
std::optional<std::string> Rewriter::WhyRefused(const Node& root, const Patch& patch) {
  for (const Node& node : patch.nodes) {
    if (!root.branches.empty()) break;  // These nodes come from the model.
    if (node.schema == nullptr || (node.provider != nullptr && !node.provider->Lists(node))) {
      return "";
    }
  }
  for (const Node* node : patch.absorbed) {
    if (node->subgraph != root.subgraph) {
      return Text("\"", node->Name(), "\" is in another subgraph");
    }
  }
  if (std::optional<std::string> problem = CheckPatch(root, patch)) return problem;
  for (const Node& node : patch.nodes) {
    if (node.provider == nullptr) continue;
    if (const std::optional<std::string> reason = node.provider->Decline(node.Bind())) {
      return Text(node.provider->name(), ": ", *reason);
    }
  }
  return std::nullopt;
}

}  // namespace tenon::core
