// Generators for the classical models and encoders, most of which are in the domain ai.onnx.ml.

#include <map>
#include <string>
#include <vector>

#include "tenon/node.hpp"
#include "tools/conformance/generators.h"

namespace tenon::conformance {
namespace {

using IntList = std::vector<int64_t>;

std::vector<float> FloatList(Draft& draft, int64_t count, Values values = kSmall) {
  const Value list = draft.Random({count}, values, kFloat32);
  return {list.As<float>().begin(), list.As<float>().end()};
}

// A split of a decision tree. Its two children are splits or leaves, by their index among those.
struct TreeSplit {
  int64_t tree;
  int64_t feature;
  int64_t mode;  // An index into kModes.
  int64_t threshold;
  bool is_leaf[2] = {};  // For the true and the false branch.
  int64_t child[2] = {};
};

constexpr const char* kModes[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                  "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
// Features and thresholds are whole, so that the modes differ where they are equal.
constexpr Values kFeatures = {-3, 3, true, true};

struct Forest {
  Forest(Draft& draft, int64_t features) {
    for (int64_t count = draft.OneOf({1, 3, 17}); count > 0; --count) {
      roots.push_back(Grow(draft, features, draft.Pick(1, 4)));
    }
  }

  // Adds a split and all below it to the newest tree, and returns the split's index.
  int64_t Grow(Draft& draft, int64_t features, int64_t depth) {
    const int64_t index = std::ssize(splits);
    splits.push_back({std::ssize(roots), draft.Pick(0, features - 1),
                      draft.OneIn(2) ? 0 : draft.Pick(0, std::ssize(kModes) - 1),
                      draft.Pick(-2, 2)});
    for (const size_t branch : {0, 1}) {
      const bool is_leaf = depth == 1 || draft.OneIn(4);
      const int64_t child = is_leaf ? leaves++ : Grow(draft, features, depth - 1);
      splits[index].is_leaf[branch] = is_leaf;
      splits[index].child[branch] = child;
    }
    return index;
  }

  std::vector<TreeSplit> splits;
  IntList roots;
  int64_t leaves = 0;
};

}  // namespace

void GenerateTfIdf(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 2, Empty::kNever, Below(5));
  // Three of the five words, and then four of their 25 pairs.
  IntList pool = draft.Permutation(5);
  pool.resize(3);
  const IntList pairs = draft.Permutation(25);
  for (size_t i = 0; i < 4; ++i) pool.insert(pool.end(), {pairs[i] / 5, pairs[i] % 5});
  const int64_t shortest = draft.Pick(1, 2);
  Node& node = draft.Add(op, {x.name});
  node.attributes = {{"pool_int64s", pool},
                     {"ngram_counts", Dims{0, 3}},
                     {"ngram_indexes", draft.Permutation(7)},
                     {"min_gram_length", shortest},
                     {"max_gram_length", draft.Pick(shortest, 2)},
                     {"max_skip_count", draft.Pick(0, 2)},
                     {"mode", draft.OneOf({"TF", "IDF", "TFIDF"})}};
  draft.MaybeSet(node, "weights", FloatList(draft, 7, {0.25, 2}));
}

void GenerateLabelEncoder(Draft& draft, std::string_view op) {
  IntList keys = draft.Permutation(12);
  keys.resize(draft.Pick(1, 9));
  const Dims shape = {std::ssize(keys)};
  const ElementType to = draft.OneOf({kInt64, kFloat32});
  Node& node = draft.AddIn(kMlDomain, 4, op, {draft.Data(1, 3, Empty::kFirstAxis, Below(12)).name});
  node.attributes = {{"keys_tensor", TensorOf(shape, keys, draft.type())},
                     {"values_tensor", draft.Random(shape, {-99, 99}, to)},
                     {"default_tensor", draft.Random({1}, {}, to)}};
}

void GenerateLinearModel(Draft& draft, std::string_view op) {
  const bool classifies = op == "LinearClassifier";
  const Operand x = draft.Data(2, 2, Empty::kNever);
  const int64_t scores = draft.Pick(classifies ? 2 : 1, 9);
  Node& node = draft.AddIn(kMlDomain, 1, op, {x.name}, classifies ? 2 : 1);
  node.attributes = {{"coefficients", FloatList(draft, scores * x.shape[1])},
                     {"intercepts", FloatList(draft, scores)}};
  if (classifies) {
    node.attributes["classlabels_ints"] = draft.Permutation(scores);
    draft.MaybeSet(node, "post_transform", draft.OneOf({"SOFTMAX", "LOGISTIC"}));
  } else {
    node.attributes["targets"] = scores;
  }
}

// A classifier has at least three classes, since ONNX does not define the scores of two.
void GenerateSupportVectors(Draft& draft, std::string_view op) {
  const bool classifies = op == "SVMClassifier";
  const int64_t features = draft.Pick(1, 17);
  const int64_t classes = classifies ? draft.Pick(3, 5) : 2;
  const int64_t each = draft.Pick(1, 6);
  const int64_t vectors = classes * each;
  Node& node = draft.AddIn(kMlDomain, 1, op,
                           {draft.FedInput({draft.Size(), features}, {-2, 2}, draft.type())},
                           classifies ? 2 : 1);
  node.attributes = {{"kernel_type", draft.OneOf({"LINEAR", "POLY", "RBF", "SIGMOID"})},
                     {"kernel_params", std::vector{0.125F, 0.5F, 2.0F}},
                     {"support_vectors", FloatList(draft, vectors * features)},
                     {"coefficients", FloatList(draft, (classes - 1) * vectors)},
                     {"rho", FloatList(draft, classes * (classes - 1) / 2)}};
  if (classifies) {
    node.attributes["classlabels_ints"] = draft.Permutation(classes);
    node.attributes["vectors_per_class"] = IntList(classes, each);
  } else {
    node.attributes["n_supports"] = vectors;
  }
}

void GenerateTreeEnsemble(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(2, 2, Empty::kNever, kFeatures);
  const Forest forest(draft, x.shape[1]);
  const int64_t targets = draft.Pick(1, 3);
  std::map<std::string, IntList> lists = {{"tree_roots", forest.roots}};
  IntList modes;
  IntList thresholds;
  for (const TreeSplit& split : forest.splits) {
    modes.push_back(split.mode);
    thresholds.push_back(split.threshold);
    lists["nodes_featureids"].push_back(split.feature);
    lists["nodes_trueleafs"].push_back(split.is_leaf[0] ? 1 : 0);
    lists["nodes_truenodeids"].push_back(split.child[0]);
    lists["nodes_falseleafs"].push_back(split.is_leaf[1] ? 1 : 0);
    lists["nodes_falsenodeids"].push_back(split.child[1]);
  }
  for (int64_t leaf = 0; leaf < forest.leaves; ++leaf) {
    lists["leaf_targetids"].push_back(draft.Pick(0, targets - 1));
  }
  const Dims shape = {std::ssize(modes)};
  Node& node = draft.AddIn(kMlDomain, 5, op, {x.name});
  node.attributes = {{"n_targets", targets},
                     {"nodes_modes", TensorOf(shape, modes, kUint8)},
                     {"nodes_splits", TensorOf(shape, thresholds, draft.type())},
                     {"leaf_weights", draft.Random({forest.leaves}, {}, draft.type())}};
  node.attributes.insert(lists.begin(), lists.end());
  // ONNX does not define the least or the greatest of no leaves, which one of several targets has.
  draft.MaybeSet(node, "aggregate_function", draft.Pick(0, targets == 1 ? 3 : 1));
}

// Generates TreeEnsembleClassifier or TreeEnsembleRegressor. These list the leaves among the nodes,
// and number the nodes of each tree from its root.
void GenerateEarlyTrees(Draft& draft, std::string_view op) {
  const bool classifies = op == "TreeEnsembleClassifier";
  const std::string prefix = classifies ? "class_" : "target_";
  const Operand x = draft.Data(2, 2, Empty::kNever, kFeatures);
  const Forest forest(draft, x.shape[1]);
  const int64_t scores = draft.Pick(classifies ? 3 : 1, 4);
  std::map<std::string, IntList> lists;
  std::vector<std::string> modes;
  std::vector<float> thresholds;
  int64_t next_id = 0;
  const auto add = [&](const auto& self, int64_t tree, bool is_leaf, int64_t index) -> int64_t {
    const int64_t id = next_id++;
    const size_t position = modes.size();
    const TreeSplit split = is_leaf ? TreeSplit{} : forest.splits[index];
    modes.emplace_back(is_leaf ? "LEAF" : kModes[split.mode]);
    thresholds.push_back(static_cast<float>(split.threshold));
    lists["nodes_treeids"].push_back(tree);
    lists["nodes_nodeids"].push_back(id);
    lists["nodes_featureids"].push_back(split.feature);
    IntList* branches[] = {&lists["nodes_truenodeids"], &lists["nodes_falsenodeids"]};
    for (IntList* ids : branches) ids->push_back(0);
    for (size_t i = 0; !is_leaf && i < 2; ++i) {
      const int64_t child = self(self, tree, split.is_leaf[i], split.child[i]);
      (*branches[i])[position] = child;
    }
    for (int64_t score = 0; is_leaf && score < scores; ++score) {
      lists[prefix + "treeids"].push_back(tree);
      lists[prefix + "nodeids"].push_back(id);
      lists[prefix + "ids"].push_back(score);
    }
    return id;
  };
  for (int64_t tree = 0; tree < std::ssize(forest.roots); ++tree) {
    next_id = 0;
    add(add, tree, /*is_leaf=*/false, forest.roots[tree]);
  }
  Node& node = draft.AddIn(kMlDomain, 3, op, {x.name}, classifies ? 2 : 1);
  node.attributes = {{"nodes_modes", modes},
                     {"nodes_values", thresholds},
                     {prefix + "weights", FloatList(draft, forest.leaves * scores)}};
  node.attributes.insert(lists.begin(), lists.end());
  draft.MaybeSet(node, "base_values", FloatList(draft, scores));
  if (classifies) {
    node.attributes["classlabels_int64s"] = draft.Permutation(scores);
    draft.MaybeSet(node, "post_transform", draft.OneOf({"SOFTMAX", "LOGISTIC"}));
  } else {
    node.attributes["n_targets"] = scores;
    draft.MaybeSet(node, "aggregate_function", draft.OneOf({"SUM", "AVERAGE", "MIN", "MAX"}));
  }
}

}  // namespace tenon::conformance
