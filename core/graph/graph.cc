#include "core/graph/graph.h"

#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <unordered_set>

namespace tenon::core {
namespace {

void ForEachRead(const Graph& graph, absl::FunctionRef<void(Value*)> visit) {
  for (const Node& node : graph.nodes) ForEachRead(node, visit);
  for (Value* output : graph.outputs) visit(output);
}

void SweepGraph(Graph& graph) {
  for (Value* output : graph.outputs) ++output->readers;
  const auto is_read = [](const Value* value) { return value != nullptr && value->readers > 0; };
  for (auto node = graph.nodes.end(); node != graph.nodes.begin();) {
    --node;
    if (std::ranges::none_of(node->outputs, is_read)) {
      node = graph.nodes.erase(node);
      continue;
    }
    for (Value* output : node->outputs) {
      if (output != nullptr) output->producer = &*node;
    }
    for (Value* input : node->inputs) {
      if (input != nullptr) ++input->readers;
    }
    for (Graph& branch : node->branches) SweepGraph(branch);
    // The sweep goes backwards, so only the values of outer graphs still lack their producers.
    for (const Graph& branch : node->branches) {
      ForEachRead(branch, [](Value* value) { value->is_captured |= value->producer == nullptr; });
    }
  }
}

}  // namespace

void Value::MakeConstant(Tensor contents) {
  tensor = std::move(contents);
  tensor.set_name(name.c_str());
  tensor.set_flag(TENON_CONSTANT, true);
  producer = nullptr;
}

bool Node::has_one_output() const {
  return output() != nullptr && std::ranges::count(outputs, nullptr) == std::ssize(outputs) - 1;
}

std::string Node::Label() const {
  if (!origin.empty()) return Text(origin, ", in its ", op);
  const std::string kind = Text("(", QualifiedOp(), ", opset ", opset, ")");
  if (!name.empty() || output() == nullptr) return Text("node \"", name, "\" ", kind);
  return Text("the node that makes \"", output()->name, "\" ", kind);
}

void Model::Record(std::string name, const Node& node, std::string refusal) {
  fusions.push_back({std::move(name), node.Name(), std::move(refusal)});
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

void Model::Sweep() {
  for (Value& value : values_) {
    value.producer = nullptr;
    value.readers = 0;
    value.is_captured = false;
  }
  SweepGraph(graph);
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
  for (const Graph& branch : node.branches) ForEachRead(branch, visit);
}

Node Enclose(std::string_view domain, std::string_view op, std::vector<Node> parts) {
  Node whole = {.name = parts.front().name,
                .domain = Text(domain),
                .op = Text(op),
                .opset = 1,
                .shows_parts = true,
                .provider = parts.front().provider};
  std::unordered_set<const Value*> seen;
  std::unordered_map<const Value*, int> inner_readers;
  for (const Node& part : parts) {
    ForEachRead(part, [&](Value* input) {
      ++inner_readers[input];
      if (seen.insert(input).second) whole.inputs.push_back(input);
    });
    seen.insert(part.outputs.begin(), part.outputs.end());
  }
  for (const Node& part : parts) {
    std::ranges::copy_if(part.outputs, std::back_inserter(whole.outputs), [&](const Value* output) {
      return output != nullptr && output->readers > inner_readers[output];
    });
  }
  whole.parts = std::move(parts);
  return whole;
}

}  // namespace tenon::core
