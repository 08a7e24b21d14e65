// The SDK's helpers for providers that compile subgraphs, on graphs that are built by hand.

#include <gtest/gtest.h>

#include <deque>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <tenon/kernel_table.hpp>
#include <tenon/subgraph.hpp>
#include <vector>

namespace tenon {
namespace {

// Owns the structs that the host would pass. An empty name is an operand that is left out.
class HandmadeGraph {
 public:
  using Names = std::initializer_list<const char*>;

  // A value has no rank until it is given a shape.
  void SetShape(const std::string& name, const Dims& shape) {
    TenonTensor* tensor = Tensor(name);
    tensor->rank = std::ssize(shape);
    tensor->dims = shapes_.emplace_back(shape).data();
  }

  NodeView Add(const char* op, Names inputs, Names outputs, int opset = 1,
               const char* domain = "") {
    body_.push_back(&nodes_.emplace_back(TenonNode{.opset = opset,
                                                   .domain = domain,
                                                   .op = op,
                                                   .inputs = List(inputs),
                                                   .outputs = List(outputs)}));
    return NodeView(body_.back());
  }

  SubgraphEdges Edges(Names inputs, Names outputs) {
    const TenonNode subgraph = {.inputs = List(inputs),
                                .outputs = List(outputs),
                                .body = body_.data(),
                                .body_count = body_.size()};
    return SubgraphEdges(NodeView(&subgraph));
  }

  TensorView operator[](const std::string& name) { return TensorView(Tensor(name)); }

 private:
  TenonTensor* Tensor(const std::string& name) {
    if (name.empty()) return nullptr;
    return &tensors_.try_emplace(name, TenonTensor{.rank = -1}).first->second;
  }

  TenonTensors List(Names names) {
    std::vector<const TenonTensor*>& list = lists_.emplace_back();
    for (const char* name : names) list.push_back(Tensor(name));
    return {list.data(), list.size()};
  }

  std::map<std::string, TenonTensor> tensors_;
  std::deque<Dims> shapes_;
  std::deque<std::vector<const TenonTensor*>> lists_;
  std::deque<TenonNode> nodes_;
  std::vector<const TenonNode*> body_;
};

TEST(SubgraphEdges, TheHeadersExampleMakesTwoKernels) {
  HandmadeGraph graph;
  for (const char* name : {"c", "a", "s", "y"}) graph.SetShape(name, {1, 8, 4, 4});
  graph.Add("Conv", {"x", "w"}, {"c"});
  const NodeView add = graph.Add("Add", {"c", "b"}, {"a"});
  const NodeView sigmoid = graph.Add("Sigmoid", {"a"}, {"s"});
  const NodeView mul = graph.Add("Mul", {"a", "s"}, {"y"});
  const SubgraphEdges edges = graph.Edges({"x", "w", "b"}, {"y"});
  EXPECT_EQ(edges.MayFuse(add, 0), Fusion::kYes);
  EXPECT_EQ(edges.MayFuse(add, 1), Fusion::kNo);
  EXPECT_EQ(edges.MayFuse(sigmoid, 0), Fusion::kNo);
  EXPECT_EQ(edges.MayFuse(mul, 0), Fusion::kNo);
  EXPECT_EQ(edges.MayFuse(mul, 1), Fusion::kYes);
}

TEST(SubgraphEdges, FindsAndCountsValues) {
  HandmadeGraph graph;
  graph.Add("Clip", {"x", "", "top"}, {"clipped"});
  graph.Add("Mul", {"clipped", "clipped"}, {"square"});
  graph.Add("Split", {"square"}, {"half", "unread"});
  graph.Add("Add", {"half", "x"}, {"y"});
  const SubgraphEdges edges = graph.Edges({"x", "top"}, {"y", "square"});
  const struct {
    const char* name;
    std::optional<size_t> input;
    std::optional<size_t> output;
    size_t uses;
    bool is_private;
  } cases[] = {
      {"x", 0, {}, 2, false},      {"top", 1, {}, 1, false},  {"clipped", {}, {}, 2, true},
      {"square", {}, 1, 2, false}, {"half", {}, {}, 1, true}, {"unread", {}, {}, 0, false},
      {"y", {}, 0, 1, false},      {"", {}, {}, 0, false},
  };
  for (const auto& expected : cases) {
    SCOPED_TRACE(expected.name);
    const TensorView value = graph[expected.name];
    EXPECT_EQ(edges.InputIndex(value), expected.input);
    EXPECT_EQ(edges.OutputIndex(value), expected.output);
    EXPECT_EQ(edges.UseCount(value), expected.uses);
    EXPECT_EQ(edges.IsPrivate(value), expected.is_private);
  }
}

TEST(SubgraphEdges, FusesOnlyWhatIsNotBroadcast) {
  constexpr int64_t kBatch = kUnknown - 1;
  constexpr int64_t kLength = kUnknown - 2;
  const struct {
    const char* name;
    std::optional<Dims> value;
    std::optional<Dims> result;
    Fusion fusion;
  } cases[] = {
      {"equal sizes", Dims{2, 3}, Dims{2, 3}, Fusion::kYes},
      {"scalars", Dims{}, Dims{}, Fusion::kYes},
      {"equal symbols", Dims{kBatch, 3}, Dims{kBatch, 3}, Fusion::kYes},
      {"different symbols", Dims{kBatch, 3}, Dims{kLength, 3}, Fusion::kIfSameCount},
      {"a symbol and a size", Dims{kBatch, 3}, Dims{2, 3}, Fusion::kIfSameCount},
      {"unknown sizes", Dims{kUnknown, 3}, Dims{kUnknown, 3}, Fusion::kIfSameCount},
      {"unknown ranks", std::nullopt, std::nullopt, Fusion::kIfSameCount},
      {"a broadcast axis", Dims{kBatch, 1}, Dims{kBatch, 3}, Fusion::kNo},
      {"an added axis", Dims{3}, Dims{2, 3}, Fusion::kNo},
  };
  for (const auto& expected : cases) {
    SCOPED_TRACE(expected.name);
    HandmadeGraph graph;
    if (expected.value) graph.SetShape("value", *expected.value);
    if (expected.result) graph.SetShape("result", *expected.result);
    graph.Add("MatMul", {"x", "w"}, {"value"});
    const NodeView add = graph.Add("Add", {"value", "b"}, {"result"});
    const NodeView relu = graph.Add("Relu", {"result"}, {"y"});
    const SubgraphEdges edges = graph.Edges({"x", "w", "b"}, {"y"});
    EXPECT_EQ(edges.MayFuse(add, 0), expected.fusion);
    EXPECT_EQ(edges.MayFuse(relu, 0), Fusion::kYes);
  }
}

constexpr TypeSet kTableTypes = {kFloat32, kFloat16};
constexpr std::initializer_list<TranslatedKernel<int()>> kTranslatedTable = {
    {{TENON_KERNEL_FIELDS(Onnx, Conv, 1, 10, kTableTypes)}, [] { return 1; }},
    {{TENON_KERNEL_FIELDS(Onnx, Conv, 11, kLatestOpset, kTableTypes)}, [] { return 2; }},
    {{TENON_KERNEL_FIELDS(Quantized, Conv, 1, kLatestOpset, kTableTypes)}, [] { return 3; }},
};

TEST(KernelTable, FindsTheLineOfADomainOperatorAndOpset) {
  HandmadeGraph graph;
  const auto find = [&](const char* op, int opset, const char* domain = "") {
    return FindKernel(kTranslatedTable, graph.Add(op, {}, {}, opset, domain));
  };
  EXPECT_EQ(find("Conv", 10).translate(), 1);
  EXPECT_EQ(find("Conv", 11).translate(), 2);
  EXPECT_EQ(find("Conv", 11, kQuantizedDomain).translate(), 3);
  EXPECT_EQ(find("Conv", 11).types, kTableTypes);
  EXPECT_THROW(find("Relu", 11), Error);
}

}  // namespace
}  // namespace tenon
