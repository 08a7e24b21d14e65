// The graph that every stage works on, from import to the executor.

#pragma once

#include <deque>
#include <list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/graph/attribute_list.h"
#include "core/graph/tensor.h"

namespace tenon::core {

class Provider;
struct Node;
struct Rule;

// An edge. Values belong to the whole model, so a branch refers to outer ones directly.
struct Value {
  bool is_constant() const { return tensor.view().is_constant(); }
  ElementType type() const { return tensor.type(); }
  Shape shape() const { return tensor.shape(); }
  // Takes the type, shape and data of `contents`.
  void MakeConstant(Tensor contents);
  // The producer as rewrites see it. No pattern may reach from a branch into an outer graph, where
  // it would take a node that runs once into a loop, so a value that a branch reads has none.
  Node* local_producer() const { return is_captured ? nullptr : producer; }

  std::string name;
  // What is known before the run. While simplifying, a short integer vector that is not constant
  // may have data too, with symbols where its elements are dimensions of other values.
  Tensor tensor;
  Node* producer = nullptr;    // Null for inputs and constants.
  int readers = 0;             // Uses by nodes and as a graph's output, as of the last Sweep.
  bool is_captured = false;    // Whether a branch reads it from an outer graph, likewise.
  Provider* device = nullptr;  // Whose memory holds it; null for the host's.
  int slot = -1;               // Its place in a run's frame.
};

struct Refusal {
  std::string provider;
  std::string reason;
};

struct Graph {
  std::string attribute{};     // That holds a body.
  std::vector<Value*> inputs;  // Of a body. The main graph has ports instead.
  std::list<Node> nodes;       // Each after those that it reads.
  std::vector<Value*> outputs;
  std::vector<Tensor> declared_outputs{};  // Of a body, as in Port::declared. They are only hints.
};

struct Node {
  bool Is(std::string_view standard_op) const { return op == standard_op && domain.empty(); }
  // Null if the node leaves it out.
  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  Value* output(size_t index = 0) const {
    return index < outputs.size() ? outputs[index] : nullptr;
  }
  bool has_one_output() const;
  Attributes attributes() const { return Attributes(attribute_list.abi()); }

  // Such as `node "conv1" (Conv, opset 17)`.
  std::string Label() const;
  // Its own name, or else that of its first output.
  const std::string& Name() const {
    return !name.empty() || output() == nullptr ? name : output()->name;
  }
  std::string QualifiedOp() const { return domain.empty() ? op : Text(domain, ".", op); }

  std::string name{};
  std::string domain{};
  std::string op{};
  int opset = 0;
  std::vector<Value*> inputs{};
  std::vector<Value*> outputs{};
  AttributeList attribute_list{};
  std::vector<Graph> branches{};  // By their attributes' names, except that an If has: then, else.
  std::string origin{};           // The label of the composite operator that it was expanded from.
  std::vector<Node> parts{};      // The nodes that a fused operator or a subgraph stands for.
  bool shows_parts = false;       // To its provider, as a body.

  const Rule* rule = nullptr;    // Null if the operator is unknown.
  Provider* provider = nullptr;  // Null if the executor runs it.
  std::vector<Refusal> refusals{};
  std::string note{};  // From its kernel, once that is prepared.
};

// An input or output as the model declares it.
struct Port {
  std::string name;
  Tensor declared{kUndefined};  // kUnknown where a dimension is free.
  std::vector<std::string> dim_names;
  ElementType key_type = kUndefined;  // Of maps.
  Value* value = nullptr;             // Of an input. Outputs are in Graph::outputs.
  Tensor fallback{kUndefined};        // Of an input that is also an initializer.

  bool has_default() const { return fallback.has_rank(); }
};

struct Fusion {
  std::string name;
  std::string node;
  std::string refusal;  // Empty if it was made.
};

using Entries = std::vector<std::pair<std::string, std::string>>;

class Model {
 public:
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  Value* NewValue(std::string name, const Tensor& description = Tensor());
  Value* NewConstant(std::string name, Tensor contents);
  std::deque<Value>& values() { return values_; }

  // Gives each unknown dimension a symbol of its own.
  void NameUnknownDims(Tensor& tensor);

  void Record(std::string name, const Node& node, std::string refusal = "");

  // Removes nodes that no output needs, and recomputes each value's producer and readers.
  void Sweep();

  Graph graph;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Entries metadata;
  Entries properties;
  std::vector<Fusion> fusions;
  // What the importer could not represent, to be reported along with any missing kernels.
  std::vector<std::string> unsupported;

 private:
  std::deque<Value> values_;
  int64_t last_symbol_ = kUnknown;
};

// Visits a graph's nodes in order, each before those of its branches.
void ForEachNode(Graph& graph, absl::FunctionRef<void(Node&)> visit);

// Visits the node's inputs and everything that its branches read or return.
void ForEachRead(const Node& node, absl::FunctionRef<void(Value*)> visit);

// One node whose body is these nodes of one provider. It reads what they read from others, and
// makes what others read from them. It has no rule yet.
Node Enclose(std::string_view domain, std::string_view op, std::vector<Node> parts);

// Runs `body`, and puts `context()` before the message of any Error.
template <class Context, class Body>
auto Within(const Context& context, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    Fail(error.code(), context(), ": ", error.what());
  }
}

template <class Body>
auto AtNode(const Node& node, const Body& body) {
  return Within([&] { return node.Label(); }, body);
}

}  // namespace tenon::core
