// The one place that checks changes to the graph, and the links that it keeps.

#include "core/compiler/ir/patch.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace tenon::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;

// a = Neg(x), b = Abs(a), and y = If(x) { then: t = Exp(b) }.
class Patches : public testing::Test {
 protected:
  Patches() {
    Graph branch = {.outputs = {t}};
    branch.nodes.push_back(Node("Exp", 13, {b}, {t}));
    Node choice("If", 13, {x}, {y});
    choice.branches.push_back(branch);
    model.graph = {.inputs = {x}, .outputs = {y}};
    model.graph.nodes = {Node("Neg", 13, {x}, {a}), Node("Abs", 13, {a}, {b}), choice};
    Link(model.graph);
  }

  std::vector<std::string> Operators() {
    std::vector<std::string> names;
    ForEachNode(model.graph, [&](const Node& node) { names.push_back(node.op); });
    return names;
  }

  Model model;
  Value* x = model.NewValue("x");
  Value* a = model.NewValue("a");
  Value* b = model.NewValue("b");
  Value* t = model.NewValue("t");
  Value* y = model.NewValue("y");
};

TEST_F(Patches, KeepTheLinksAndRemoveWhatIsNoLongerRead) {
  const NodeRange range = ApplyPatch(*b->producer, Patch::Of(Node("Relu", 13, {x}, {b})));
  EXPECT_THAT(Operators(), ElementsAre("Relu", "If", "Exp"));
  EXPECT_EQ(b->producer, &*range.begin);
  EXPECT_EQ(y->producer, &*range.end);
  EXPECT_EQ(a->producer, nullptr);
  EXPECT_EQ(x->uses.size(), 2);
  EXPECT_EQ(t->graph->owner, y->producer);
}

TEST_F(Patches, ForwardAlsoIntoBranchesAndToOutputs) {
  ApplyPatch(*b->producer, Patch::Forwarding(b, a));
  EXPECT_EQ(t->producer->input(0), a);
  ApplyPatch(*y->producer, Patch::Forwarding(y, x));
  EXPECT_THAT(model.graph.outputs, ElementsAre(x));
  EXPECT_THAT(Operators(), ElementsAre());
}

TEST_F(Patches, FreeAConstantAfterItsLastUse) {
  ApplyPatch(*a->producer, {.constants = {{a, Tensor::Scalar(1.0F)}}});
  ASSERT_NE(a->tensor.data(), nullptr);
  ApplyPatch(*b->producer, Patch::Forwarding(b, x));
  EXPECT_EQ(a->tensor.data(), nullptr);
  EXPECT_THAT(CheckPatch(*y->producer, Patch::Forwarding(y, a)),
              Optional(HasSubstr("needs \"a\"")));
}

TEST_F(Patches, MayNotLoseAValue) {
  EXPECT_THAT(CheckPatch(*b->producer, {}), Optional(HasSubstr("\"b\" has another reader")));
  EXPECT_THAT(CheckPatch(*y->producer, {}), Optional(HasSubstr("\"y\" has another reader")));
  EXPECT_THROW(ApplyPatch(*b->producer, {}), Error);
  EXPECT_THAT(Operators(), ElementsAre("Neg", "Abs", "If", "Exp"));
}

TEST_F(Patches, MayNotTakeANodeFromAnotherGraph) {
  EXPECT_THAT(CheckPatch(*t->producer, Patch::Of(Node("Relu", 13, {a}, {t}), {b->producer})),
              Optional(HasSubstr("\"b\" is in another graph")));
  EXPECT_EQ(CheckPatch(*t->producer, Patch::Of(Node("Relu", 13, {a}, {t}))), std::nullopt);
}

TEST_F(Patches, MayReadOnlyWhatExistsAtTheirPlace) {
  const auto reading = [&](Value* input, const std::vector<const Node*>& absorbed) {
    return CheckPatch(*b->producer, Patch::Of(Node("Relu", 13, {input}, {b}), absorbed));
  };
  EXPECT_THAT(reading(y, {}), Optional(HasSubstr("needs \"y\"")));             // It comes later.
  EXPECT_THAT(reading(t, {}), Optional(HasSubstr("needs \"t\"")));             // It is in a branch.
  EXPECT_THAT(reading(a, {a->producer}), Optional(HasSubstr("needs \"a\"")));  // It is removed.
}

}  // namespace
}  // namespace tenon::core
