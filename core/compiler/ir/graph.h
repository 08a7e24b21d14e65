// The compiler's intermediate representation (IR): graphs of nodes, joined by values.
//
// A Node starts as a draft, which is a plain struct that can be copied and changed freely. Once it
// is in a model, it is linked: each value lists its uses and knows its producer, and each node and
// value knows its graph. Only the functions at the end of this file change a linked graph, and they
// keep the links right. Passes normally call them through a Patch.

#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/plan/plan.h"
#include "core/schema/operation.h"

namespace tenon::core {

class Provider;
struct Graph;
struct Node;

// One place where a value is read: an input of `node`, or if that is null, an output of `graph`.
struct Use {
  Node* node;
  Graph* graph;
  size_t index;
};

// An edge of the graph. Values belong to the whole model, so a branch reads outer ones directly.
struct Value {
  bool is_constant() const { return tensor.view().is_constant(); }
  ElementType type() const { return tensor.type(); }
  Shape shape() const { return tensor.shape(); }
  // Takes the type, the shape and the data of `contents`.
  void MakeConstant(Tensor contents);

  std::string name;
  // What is known before a run. While constants are being folded, a short int64 vector that is not
  // constant may have data too, with a symbol for each element that is another value's dimension.
  Tensor tensor;
  const Provider* device = nullptr;  // The provider in whose memory it lies. Null for the host.
  Value* channels_last = nullptr;    // The same image with its channels last, once there is one.
  // The narrow type that the model gives this value, if the compiler computes it in a wider one.
  ElementType stands_for = kUndefined;
  bool is_pinned = false;  // It stays in the model even without uses.

  // The links. A constant has neither a graph nor a producer, and a graph's input has no producer.
  Graph* graph = nullptr;
  Node* producer = nullptr;
  std::list<Use> uses{};
};

using NodeIterator = std::list<Node>::iterator;

struct Graph {
  std::string attribute{};  // For a branch, the attribute that holds it, such as "then_branch".
  std::vector<Value*> inputs;
  std::list<Node> nodes;  // Each node comes after the nodes whose outputs it reads.
  std::vector<Value*> outputs;
  std::vector<Tensor> declared_outputs{};  // See Block::declared_outputs.

  // The links.
  Node* owner = nullptr;  // The node that has this graph as a branch. Null for the main graph.
  std::vector<std::list<Use>::iterator> output_uses{};
};

struct Node : Operation {
  Node();
  // A draft of an operator such as "Gelu" or "tenon.Rotate", with Tenon's own record of it.
  Node(std::string_view qualified_op, int opset, std::vector<Value*> inputs = {},
       std::vector<Value*> outputs = {});
  // A draft of the operator that a record describes, at the record's first opset.
  Node(const Schema& record, std::vector<Value*> inputs, std::vector<Value*> outputs);
  Node(const Node& other);
  Node(Node&& other) noexcept;
  Node& operator=(const Node& other);
  Node& operator=(Node&& other) noexcept;
  ~Node();

  // Turns a draft into one of another operator. It keeps its name, attributes and operands.
  void SetOperator(std::string_view qualified_op, int its_opset);

  bool Is(std::string_view standard_op) const { return op == standard_op && domain.empty(); }
  // Whether the operator has at least one of these properties. An unknown operator has none.
  bool Has(Properties any) const { return schema != nullptr && schema->Has(any); }
  Attributes attributes() const;

  // These return null if the node leaves that operand out.
  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  Value* output(size_t index = 0) const {
    return index < outputs.size() ? outputs[index] : nullptr;
  }
  bool has_one_output() const;

  // The node with the descriptions of its values, as shape rules and providers see it.
  BoundNode Bind() const;
  std::string Label() const;
  // The node's own name, or else that of its first output.
  const std::string& Name() const {
    return !name.empty() || output() == nullptr ? name : output()->name;
  }

  const Schema* schema = nullptr;  // Null if the operator is unknown.
  std::vector<Value*> inputs{};
  std::vector<Value*> outputs{};
  // Sorted by the names of their attributes, except that an If has then_branch first.
  std::vector<Graph> branches{};
  // Drafts of the nodes that this one stands for. If its operator has the property kHasBody, they
  // are that body. Otherwise it is a fusion, and they return if no provider takes the whole.
  std::vector<Node> parts{};
  std::string_view made_by{};  // The name of the rewrite that made this node, if any.

  const Provider* provider = nullptr;  // Null until placement, and if the executor runs the node.
  std::vector<Refusal> refusals{};
  // The position of the first provider that may still get this node, after others have had their
  // turn.
  size_t first_provider = 0;
  int subgraph = 0;  // Nodes that differ in this never join, since their provider has split them.
  // A provider brings its own definition of the operator, so no fold or rewrite may bypass it.
  bool is_replaced = false;

  // The links, which mean nothing in a draft.
  Graph* graph = nullptr;
  NodeIterator self{};
  std::vector<std::list<Use>::iterator> input_uses{};
  // NumberNodes sets these two. A node that is inserted later shares those of its successor.
  size_t position = 0;  // It rises along the graph.
  // Bit i is set if output i of the model depends on this node. The outputs from 63 on share a bit.
  uint64_t needed_by = 0;
};

class Model : public Interface {
 public:
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  // A value with the type and the shape of `description`, and without data.
  Value* NewValue(std::string name, const Tensor& description = Tensor());
  Value* NewConstant(std::string name, Tensor contents);
  std::deque<Value>& values() { return values_; }

  // Gives each unknown dimension of the tensor a symbol of its own.
  void NameUnknownDims(Tensor& tensor);

  Graph graph;
  // What the importer could not represent. It is reported along with any missing kernels.
  std::vector<std::string> unsupported;

 private:
  std::deque<Value> values_;
  int64_t last_symbol_ = kUnknown;
};

// Visits a graph's nodes in order, each before the nodes of its branches.
void ForEachNode(Graph& graph, absl::FunctionRef<void(Node&)> visit);

// Visits the node's inputs and everything that its branches read or return.
void ForEachRead(const Node& node, absl::FunctionRef<void(Value*)> visit);

// Whether any output of the node has a use or is pinned.
bool IsRead(const Node& node);

// ---- Changing a linked graph

// Links the drafts of a main graph, and removes the nodes that no output needs.
void Link(Graph& graph);
// Brings every node's `position` and `needed_by` up to date.
void NumberNodes(Graph& main);

// Puts a draft into the graph before `successor`.
NodeIterator Insert(Graph& graph, NodeIterator successor, Node node);
// Destroys a node. Its outputs keep their uses, so another node has to make them.
void Erase(const Node& node);
// Erases the nodes that no output of the graph needs, also in branches.
void EraseUnread(Graph& graph);

// Makes one use read another value. The Use is a copy, since the original is destroyed.
void Redirect(Use use, Value* value);

}  // namespace tenon::core
