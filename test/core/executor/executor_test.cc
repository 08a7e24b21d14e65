// Runs a plan that is written by hand. This program is linked without the compiler and without
// libtenon, which shows that the executor needs neither.

#include "core/executor/executor.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

#include "core/executor/shapes.h"

namespace tenon::core {
namespace {

using testing::ElementsAre;

Step MakeStep(const char* op, ProviderId provider, const std::vector<ValueId>& inputs,
              ValueId output) {
  Step step;
  static_cast<Operation&>(step) = {.op = op, .opset = kLatestOpset};
  step.provider = provider;
  step.inputs = step.reads = inputs;
  step.outputs = {output};
  return step;
}

// y = HardSigmoid(x + w), where w is the constant 1.
Plan MakePlan() {
  Tensor one = Tensor::Scalar(1.0F);
  one.set_flag(TENON_CONSTANT, true);
  const Tensor vector(kFloat32, Dims{kUnknown});
  Plan plan;
  plan.values = {{"x", vector}, {"w", one}, {"sum", vector}, {"y", vector, kHost, 0}};
  plan.inputs = {{"x", vector, {""}}};
  plan.outputs = {{"y"}};
  plan.main.inputs = {0};
  plan.main.steps = {MakeStep("Add", 0, {0, 1}, 2), MakeStep("HardSigmoid", 0, {2}, 3)};
  plan.main.steps[0].releases = {0};
  plan.main.steps[1].releases = {2};
  plan.main.outputs = plan.main.own_outputs = {3};
  return plan;
}

TEST(Executor, RunsAPlanWithoutTheCompiler) {
  Runtime runtime({});
  const Providers providers(runtime, {.threads = 1});
  MemoryBudget budget(0);
  const Executor executor(MakePlan(), providers, budget, /*is_model_lent=*/false);
  const std::vector<float> x = {-9, -1, 9};
  Feed feeds[] = {{"x", Tensor::Copy(kFloat32, Dims{3}, x.data())}};
  Fetch fetches[] = {{"y"}};
  executor.Run(feeds, fetches, {});
  const std::span<const float> y = fetches[0].result.As<const float>();
  EXPECT_THAT(std::vector(y.begin(), y.end()), ElementsAre(0, 0.5F, 1));
}

TEST(Executor, RunsAShapeRuleOnlyAfterAShapeOrItsDataChanged) {
  const Operation reshape = {.op = "Reshape", .opset = kLatestOpset};
  Tensor x(kFloat32, Dims{2, 6});
  Tensor target = Tensor::Ints(Dims{3, -1});
  Tensor y(kFloat32);
  const BoundNode node(reshape, FindSchema(reshape), {&x, &target, &y}, 2);
  ShapeMemo memo(node);
  const auto shape = [&] { return std::vector(y.shape().begin(), y.shape().end()); };

  EXPECT_TRUE(memo.Update(node));
  EXPECT_FALSE(memo.Update(node));
  EXPECT_THAT(shape(), ElementsAre(3, 4));

  x.SetShape(Dims{2, 6, 2});
  EXPECT_TRUE(memo.Update(node));
  EXPECT_THAT(shape(), ElementsAre(3, 8));

  target.As<int64_t>()[0] = 5;
  EXPECT_THROW(memo.Update(node), Error);
  // The failed rule has forgotten the output's shape, so the earlier inputs need it to run again.
  target.As<int64_t>()[0] = 3;
  EXPECT_TRUE(memo.Update(node));
  EXPECT_THAT(shape(), ElementsAre(3, 8));
}

}  // namespace
}  // namespace tenon::core
