#include "core/compiler/import/graph_reader.h"

#include <functional>
#include <map>
#include <queue>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "core/compiler/import/declarations.h"
#include "core/compiler/import/growth.h"
#include "core/compiler/import/limits.h"

namespace tenon::core {
namespace {

using NodeProtos = std::span<const onnx_NodeProto* const>;

struct Scope;

// An attribute, with the scope in which a graph that it holds was written.
struct Argument {
  const onnx_AttributeProto* proto;
  const Scope* scope;
};
using Arguments = std::map<std::string_view, Argument>;

// The names of one graph or one function call.
struct Scope {
  const Scope* outer = nullptr;
  const Opsets* opsets = nullptr;
  const Arguments* arguments = nullptr;  // The attributes of the enclosing call.
  std::string prefix{};  // Goes before each name, to tell the copies of a function apart.
  std::unordered_map<std::string_view, Value*> values{};
  std::unordered_set<std::string_view>
      constants{};  // The names of initializers and Constant nodes.

  // Null for the empty name, and for a function's input that the call leaves out.
  Value* Find(std::string_view name) const {
    if (name.empty()) return nullptr;
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      const auto found = scope->values.find(name);
      if (found != scope->values.end()) return found->second;
    }
    Fail(TENON_INVALID_MODEL, "no input, initializer or node provides \"", name, "\"");
  }

  void Define(std::string_view name, Value* value) {
    if (!values.emplace(name, value).second) {
      Fail(TENON_INVALID_MODEL, "the value \"", name, "\" is defined twice");
    }
  }

  // Some tools store a constant again for each of its readers. The last one holds, as in ONNX
  // Runtime.
  void DefineConstant(std::string_view name, Value* value) {
    if (!constants.insert(name).second) values.erase(name);
    Define(name, value);
  }
};

// A node's attributes. In a function, an attribute that refers to one of the call gets that one's
// value.
Arguments ResolveAttributes(const onnx_NodeProto* proto, const Scope& scope) {
  Arguments resolved;
  for (const auto* attribute : Repeated(onnx_NodeProto_attribute, proto)) {
    const std::string_view name = View(onnx_AttributeProto_name(attribute));
    const std::string_view reference = View(onnx_AttributeProto_ref_attr_name(attribute));
    if (reference.empty()) {
      resolved[name] = {attribute, &scope};
    } else if (scope.arguments != nullptr && scope.arguments->contains(reference)) {
      resolved[name] = scope.arguments->at(reference);
    }
  }
  return resolved;
}

// Puts each node after the nodes whose outputs it reads, and otherwise keeps their order. Refuses a
// cycle.
void SortNodes(Graph& graph) {
  struct Entry {
    std::list<Node>::iterator node;
    int waiting_for = 0;
    std::vector<size_t> readers{};
  };
  std::vector<Entry> entries;
  std::unordered_map<const Value*, size_t> producers;
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    for (const Value* output : node->outputs) producers[output] = entries.size();
    entries.push_back({node});
  }

  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < entries.size(); ++i) {
    ForEachRead(*entries[i].node, [&](const Value* value) {
      const auto producer = producers.find(value);
      if (producer == producers.end()) return;
      entries[producer->second].readers.push_back(i);
      ++entries[i].waiting_for;
    });
    if (entries[i].waiting_for == 0) ready.push(i);
  }

  std::list<Node> sorted;
  while (!ready.empty()) {
    const Entry& entry = entries[ready.top()];
    ready.pop();
    sorted.splice(sorted.end(), graph.nodes, entry.node);
    for (const size_t reader : entry.readers) {
      if (--entries[reader].waiting_for == 0) ready.push(reader);
    }
  }
  if (!graph.nodes.empty()) {
    Fail(TENON_INVALID_MODEL, graph.nodes.front().Label(), ": it depends on a cycle");
  }
  graph.nodes = std::move(sorted);
}

class GraphReader {
 public:
  GraphReader(const onnx_ModelProto* proto, size_t node_count, const Opsets& opsets,
              TensorReader& tensors, Model& model)
      : proto_(proto), tensors_(tensors), model_(model), opsets_(opsets), growth_(node_count) {
    for (const auto* function : Repeated(onnx_ModelProto_functions, proto)) {
      functions_[{Domain(onnx_FunctionProto_domain(function)),
                  View(onnx_FunctionProto_name(function)),
                  View(onnx_FunctionProto_overload(function))}] = function;
    }
  }

  void Read() {
    const onnx_GraphProto* graph = onnx_ModelProto_graph(proto_);
    Scope scope = {.opsets = &opsets_};
    ReadInitializers(graph, scope);
    for (const auto* input : Repeated(onnx_GraphProto_input, graph)) ReadInput(input, scope);
    ReadBody(graph, scope, model_.graph);
    for (const auto* output : Repeated(onnx_GraphProto_output, graph)) {
      model_.outputs.push_back(ReadPort(output, model_.unsupported));
    }
  }

 private:
  void ReadInitializers(const onnx_GraphProto* graph, Scope& scope) {
    for (const auto* tensor : Repeated(onnx_GraphProto_initializer, graph)) {
      const std::string_view name = View(onnx_TensorProto_name(tensor));
      const bool is_main = scope.outer == nullptr;
      DefineConstant(name, is_main ? tensors_.ReadOrReplace(tensor) : tensors_.Read(tensor), scope);
    }
    for (const auto* sparse : Repeated(onnx_GraphProto_sparse_initializer, graph)) {
      const onnx_TensorProto* values = onnx_SparseTensorProto_values(sparse);
      const std::string_view name = values != nullptr ? View(onnx_TensorProto_name(values)) : "";
      DefineConstant(name, tensors_.Read(sparse), scope);
    }
  }

  void DefineConstant(std::string_view name, Tensor contents, Scope& scope) {
    growth_.Add(contents);
    scope.DefineConstant(name, model_.NewConstant(Text(name), std::move(contents)));
  }

  void ReadInput(const onnx_ValueInfoProto* proto, Scope& scope) {
    const std::string_view name = View(onnx_ValueInfoProto_name(proto));
    Port port = ReadPort(proto, model_.unsupported);
    if (scope.constants.contains(name)) {
      // Until IR version 4, every initializer had to be listed as an input.
      if (onnx_ModelProto_ir_version(proto_) < 4) return;
      port.fallback = scope.values.at(name)->tensor;
      scope.values.erase(name);
      scope.constants.erase(name);
    }
    model_.graph.inputs.push_back(model_.NewValue(port.name, port.declared));
    scope.Define(name, model_.graph.inputs.back());
    model_.inputs.push_back(std::move(port));
  }

  // Reads a graph's nodes and outputs. Its inputs and initializers are in the scope already.
  void ReadBody(const onnx_GraphProto* proto, Scope& scope, Graph& graph) {
    ReadNodes(Repeated(onnx_GraphProto_node, proto), scope, graph);
    // Declared types are hints, which matter only after an unknown operator.
    for (const auto* info : Repeated(onnx_GraphProto_value_info, proto)) {
      const auto found = scope.values.find(View(onnx_ValueInfoProto_name(info)));
      if (found != scope.values.end() && found->second->type() == kUndefined) {
        found->second->tensor.set_type(DeclaredType(info));
      }
    }
    for (const auto* output : Repeated(onnx_GraphProto_output, proto)) {
      graph.outputs.push_back(scope.Find(View(onnx_ValueInfoProto_name(output))));
      if (graph.outputs.back() == nullptr) {
        Fail(TENON_INVALID_MODEL, "a graph's output has no value");
      }
    }
    SortNodes(graph);
  }

  Graph ReadBranch(const Argument& argument) {
    const onnx_GraphProto* proto = onnx_AttributeProto_g(argument.proto);
    const Growth::Body body(growth_, proto, Repeated(onnx_GraphProto_node, proto).size());
    const Scope& outer = *argument.scope;
    Scope scope = {&outer, outer.opsets, outer.arguments, outer.prefix};
    ReadInitializers(proto, scope);
    Graph graph;
    for (const auto* input : Repeated(onnx_GraphProto_input, proto)) {
      const std::string_view name = View(onnx_ValueInfoProto_name(input));
      if (scope.values.contains(name)) continue;
      graph.inputs.push_back(
          model_.NewValue(Text(name), ReadPort(input, model_.unsupported).declared));
      scope.Define(name, graph.inputs.back());
    }
    ReadBody(proto, scope, graph);
    for (const auto* output : Repeated(onnx_GraphProto_output, proto)) {
      std::vector<std::string> ignored;
      graph.declared_outputs.push_back(ReadPort(output, ignored).declared);
      growth_.Add(0, sizeof(Tensor));
    }
    return graph;
  }

  void ReadNodes(NodeProtos protos, Scope& scope, Graph& graph) {
    // All outputs are defined before any node is read, because not every tool writes nodes in
    // running order.
    for (const auto* proto : protos) {
      const bool is_constant = View(onnx_NodeProto_op_type(proto)) == "Constant" &&
                               Domain(onnx_NodeProto_domain(proto)).empty();
      for (const upb_StringView name : Repeated(onnx_NodeProto_output, proto)) {
        if (name.size == 0) continue;
        growth_.Add(scope.prefix.size(), name.size);
        Value* value = model_.NewValue(Text(scope.prefix, View(name)));
        if (is_constant) {
          scope.DefineConstant(View(name), value);
        } else {
          scope.Define(View(name), value);
        }
      }
    }
    for (const auto* proto : protos) ReadNode(proto, scope, graph);
  }

  void ReadNode(const onnx_NodeProto* proto, const Scope& scope, Graph& graph) {
    const std::string_view name = View(onnx_NodeProto_name(proto));
    Node node;
    if (!name.empty()) node.name = Text(scope.prefix, name);
    node.domain = Domain(onnx_NodeProto_domain(proto));
    node.op = View(onnx_NodeProto_op_type(proto));
    node.opset = scope.opsets->Of(node.domain);
    for (const upb_StringView output : Repeated(onnx_NodeProto_output, proto)) {
      node.outputs.push_back(scope.Find(View(output)));
    }
    AtNode(node, [&] {
      for (const upb_StringView input : Repeated(onnx_NodeProto_input, proto)) {
        node.inputs.push_back(scope.Find(View(input)));
      }
    });
    const size_t operands = node.inputs.size() + node.outputs.size();
    growth_.Add(scope.prefix.size(), name.size() + node.op.size() + operands * sizeof(Value*));
    Arguments arguments = ResolveAttributes(proto, scope);
    const auto function =
        functions_.find({node.domain, node.op, View(onnx_NodeProto_overload(proto))});
    if (function != functions_.end()) {
      return Inline(function->second, node, std::move(arguments), graph);
    }
    AtNode(node, [&] {
      if (arguments.size() > kMaxAttributes) {
        Fail(TENON_UNSUPPORTED, "it is past the limit of ", kMaxAttributes, " attributes");
      }
      if (node.Is("Constant")) return ReadConstant(node, arguments);
      ReadAttributes(arguments, node);
    });
    // A Constant that could not be read stays as an unknown operator, so that its value has a
    // producer.
    if (!node.Is("Constant") || !node.output()->is_constant()) {
      graph.nodes.push_back(std::move(node));
    }
  }

  void ReadConstant(const Node& node, const Arguments& arguments) {
    if (arguments.size() != 1 || node.output() == nullptr) {
      Fail(TENON_INVALID_MODEL, "expected one attribute and one output");
    }
    const auto& [name, argument] = *arguments.begin();
    if (std::optional<Tensor> contents = ReadAttribute(argument.proto, tensors_)) {
      growth_.Add(*contents);
      node.output()->MakeConstant(*std::move(contents));
    } else {
      model_.unsupported.push_back(Text("Constant with the attribute \"", name, "\""));
    }
  }

  void ReadAttributes(const Arguments& arguments, Node& node) {
    for (const auto& [name, argument] : arguments) {
      if (onnx_AttributeProto_has_g(argument.proto)) {
        const auto place = name == "then_branch" ? node.branches.begin() : node.branches.end();
        node.branches.insert(place, ReadBranch(argument))->attribute = name;
      } else if (std::optional<Tensor> value = ReadAttribute(argument.proto, tensors_)) {
        growth_.Add(*value);
        node.attribute_list.Set(name, *std::move(value));
      }
    }
  }

  void Inline(const onnx_FunctionProto* function, const Node& call, Arguments arguments,
              Graph& graph) {
    const NodeProtos nodes = Repeated(onnx_FunctionProto_node, function);
    const Growth::Body body(growth_, function, nodes.size() + call.outputs.size());
    const Opsets opsets(Repeated(onnx_FunctionProto_opset_import, function), opsets_);
    Scope scope = {nullptr, &opsets, &arguments,
                   Text(call.name.empty() ? call.op : call.name, "/")};
    for (const auto* fallback : Repeated(onnx_FunctionProto_attribute_proto, function)) {
      arguments.emplace(View(onnx_AttributeProto_name(fallback)), Argument{fallback, &scope});
    }
    const auto inputs = Repeated(onnx_FunctionProto_input, function);
    const auto outputs = Repeated(onnx_FunctionProto_output, function);
    if (call.inputs.size() > inputs.size() || call.outputs.size() > outputs.size()) {
      Fail(TENON_INVALID_MODEL, call.Label(), ": it has more operands than its function");
    }
    for (size_t i = 0; i < inputs.size(); ++i) scope.Define(View(inputs[i]), call.input(i));
    ReadNodes(nodes, scope, graph);
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i] == nullptr) continue;
      Node copy("Identity", 1, {scope.Find(View(outputs[i]))}, {call.outputs[i]});
      copy.name = call.name;
      graph.nodes.push_back(std::move(copy));
    }
  }

  using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;

  const onnx_ModelProto* proto_;
  TensorReader& tensors_;
  Model& model_;
  const Opsets& opsets_;
  std::map<FunctionKey, const onnx_FunctionProto*> functions_;  // By domain, name and overload.
  Growth growth_;
};

}  // namespace

void ReadMainGraph(const onnx_ModelProto* proto, size_t node_count, const Opsets& opsets,
                   TensorReader& tensors, Model& model) {
  GraphReader(proto, node_count, opsets, tensors, model).Read();
}

}  // namespace tenon::core
