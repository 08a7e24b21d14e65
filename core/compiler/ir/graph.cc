#include "core/compiler/ir/graph.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

namespace tenon::core {
namespace {

std::list<Use>::iterator AddUse(Value* value, Use use) {
  return value != nullptr ? value->uses.insert(value->uses.end(), use) : std::list<Use>::iterator();
}

void LinkGraph(Graph& graph, Node* owner);
void UnlinkGraph(const Graph& graph);

void LinkNode(Graph& graph, NodeIterator self) {
  Node& node = *self;
  node.graph = &graph;
  node.self = self;
  node.input_uses.clear();
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    node.input_uses.push_back(AddUse(node.inputs[i], {&node, &graph, i}));
  }
  for (Value* output : node.outputs) {
    if (output == nullptr) continue;
    output->graph = &graph;
    output->producer = &node;
  }
  for (Graph& branch : node.branches) LinkGraph(branch, &node);
}

void LinkGraph(Graph& graph, Node* owner) {
  graph.owner = owner;
  for (Value* input : graph.inputs) input->graph = &graph;
  size_t position = 0;
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    node->position = position++;
    LinkNode(graph, node);
  }
  graph.output_uses.clear();
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    graph.output_uses.push_back(AddUse(graph.outputs[i], {nullptr, &graph, i}));
  }
}

void UnlinkNode(const Node& node) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != nullptr) node.inputs[i]->uses.erase(node.input_uses[i]);
  }
  for (Value* output : node.outputs) {
    if (output == nullptr) continue;
    output->graph = nullptr;
    output->producer = nullptr;
  }
  for (const Graph& branch : node.branches) UnlinkGraph(branch);
}

void UnlinkGraph(const Graph& graph) {
  for (Value* input : graph.inputs) input->graph = nullptr;
  for (const Node& node : graph.nodes) UnlinkNode(node);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    graph.outputs[i]->uses.erase(graph.output_uses[i]);
  }
}

// Goes backwards, so that every reader of a node's outputs has been numbered before the node.
void NumberGraph(Graph& graph) {
  size_t position = graph.nodes.size();
  for (Node& node : graph.nodes | std::views::reverse) {
    node.position = --position;
    node.needed_by = graph.owner != nullptr ? graph.owner->needed_by : 0;
    for (const Value* output : node.outputs) {
      if (output == nullptr || graph.owner != nullptr) continue;
      for (const Use& use : output->uses) {
        const Node* reader = use.node != nullptr ? use.node : use.graph->owner;
        node.needed_by |=
            reader != nullptr ? reader->needed_by : uint64_t{1} << std::min<size_t>(use.index, 63);
      }
    }
    for (Graph& branch : node.branches) NumberGraph(branch);
  }
}

}  // namespace

void Value::MakeConstant(Tensor contents) {
  tensor = std::move(contents);
  tensor.set_name(name.c_str());
  tensor.set_flag(TENON_CONSTANT, true);
}

// These are not inline, because each is large and has many callers.
Node::Node() = default;
Node::Node(const Node& other) = default;
Node::Node(Node&& other) noexcept = default;
Node& Node::operator=(const Node& other) = default;
Node& Node::operator=(Node&& other) noexcept = default;
Node::~Node() = default;

Node::Node(std::string_view qualified_op, int opset, std::vector<Value*> inputs,
           std::vector<Value*> outputs)
    : inputs(std::move(inputs)), outputs(std::move(outputs)) {
  SetOperator(qualified_op, opset);
}

Node::Node(const Schema& record, std::vector<Value*> inputs, std::vector<Value*> outputs)
    : Operation{.domain = record.domain, .op = record.op, .opset = record.first_opset},
      schema(&record),
      inputs(std::move(inputs)),
      outputs(std::move(outputs)) {}

void Node::SetOperator(std::string_view qualified_op, int its_opset) {
  const size_t dot = qualified_op.rfind('.');
  domain = dot != std::string_view::npos ? qualified_op.substr(0, dot) : "";
  op = qualified_op.substr(dot + 1);
  opset = its_opset;
  schema = FindSchema(*this);
}

Attributes Node::attributes() const { return Attributes(attribute_list.abi(), Defaults(schema)); }

bool Node::has_one_output() const {
  return output() != nullptr && std::ranges::count(outputs, nullptr) == std::ssize(outputs) - 1;
}

BoundNode Node::Bind() const {
  std::vector<Tensor*> operands;
  for (const std::vector<Value*>* list : {&inputs, &outputs}) {
    for (Value* value : *list) operands.push_back(value != nullptr ? &value->tensor : nullptr);
  }
  std::vector<BoundNode> body;
  if (Has(kHasBody)) {
    for (const Node& part : parts) body.push_back(part.Bind());
  }
  return {*this, schema, std::move(operands), inputs.size(), std::move(body)};
}

std::string Node::Label() const {
  return Operation::Label(output() != nullptr ? &output()->tensor : nullptr);
}

Value* Model::NewValue(std::string name, const Tensor& description) {
  Value& value = values_.emplace_back();
  value.name = std::move(name);
  value.tensor.TypeLike(description);
  if (description.has_rank()) value.tensor.SetShape(description.shape());
  value.tensor.set_name(value.name.c_str());
  return &value;
}

Value* Model::NewConstant(std::string name, Tensor contents) {
  Value* value = NewValue(std::move(name));
  value->MakeConstant(std::move(contents));
  return value;
}

void Model::NameUnknownDims(Tensor& tensor) {
  if (!tensor.has_rank()) return;
  Dims dims = tensor.shape();
  for (int64_t& dim : dims) {
    if (dim == kUnknown) dim = --last_symbol_;
  }
  tensor.SetShape(dims);
}

void ForEachNode(Graph& graph, absl::FunctionRef<void(Node&)> visit) {
  for (Node& node : graph.nodes) {
    visit(node);
    for (Graph& branch : node.branches) ForEachNode(branch, visit);
  }
}

void ForEachRead(const Node& node, absl::FunctionRef<void(Value*)> visit) {
  for (Value* input : node.inputs) {
    if (input != nullptr) visit(input);
  }
  for (const Graph& branch : node.branches) {
    for (const Node& inner : branch.nodes) ForEachRead(inner, visit);
    for (Value* output : branch.outputs) visit(output);
  }
}

bool IsRead(const Node& node) {
  return std::ranges::any_of(node.outputs, [](const Value* output) {
    return output != nullptr && (!output->uses.empty() || output->is_pinned);
  });
}

void Link(Graph& graph) {
  LinkGraph(graph, nullptr);
  EraseUnread(graph);
}

void NumberNodes(Graph& main) { NumberGraph(main); }

NodeIterator Insert(Graph& graph, NodeIterator successor, Node node) {
  const bool is_last = successor == graph.nodes.end();
  node.position = is_last ? SIZE_MAX : successor->position;
  node.needed_by = is_last ? UINT64_MAX : successor->needed_by;
  const auto self = graph.nodes.insert(successor, std::move(node));
  LinkNode(graph, self);
  return self;
}

void Erase(const Node& node) {
  UnlinkNode(node);
  node.graph->nodes.erase(node.self);
}

void EraseUnread(Graph& graph) {
  for (auto next = graph.nodes.end(); next != graph.nodes.begin();) {
    Node& node = *std::prev(next);
    if (!IsRead(node)) {
      Erase(node);
      continue;
    }
    for (Graph& branch : node.branches) EraseUnread(branch);
    --next;
  }
}

void Redirect(Use use, Value* value) {
  Value*& operand = (use.node != nullptr ? use.node->inputs : use.graph->outputs)[use.index];
  const auto link =
      (use.node != nullptr ? use.node->input_uses : use.graph->output_uses)[use.index];
  value->uses.splice(value->uses.end(), operand->uses, link);
  operand = value;
}

}  // namespace tenon::core
