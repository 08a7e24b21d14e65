#include <map>
#include <utility>

#include "core/runtime/placement.h"

namespace tenon::core {
namespace {

constexpr Rule kCopyRule = {.trait = Trait::kCopy, .shape = KeepShape};

// The copy of each value in each memory.
using Copies = std::map<std::pair<const Value*, const Provider*>, Value*>;

class CopyInserter {
 public:
  CopyInserter(Model& model, Graph& graph, Copies& constants, Copies outer)
      : model_(model), graph_(graph), constants_(constants), copies_(std::move(outer)) {}

  void Run() {
    for (auto node = graph_.nodes.begin(); node != graph_.nodes.end(); ++node) {
      Provider* device = DeviceOf(*node);
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        if (node->inputs[i] == nullptr || node->rule->trait == Trait::kMeasure) continue;
        node->inputs[i] =
            In(node->rule->is_shape_input(i) ? nullptr : device, node->inputs[i], node);
      }
      for (Value* output : node->outputs) {
        if (output != nullptr) MoveTo(device, *output);
      }
      for (Graph& branch : node->branches) CopyInserter(model_, branch, constants_, copies_).Run();
    }
    for (Value*& output : graph_.outputs) output = In(nullptr, output, graph_.nodes.end());
  }

 private:
  static Provider* DeviceOf(const Node& node) {
    if (node.provider != nullptr) return node.provider->has_device() ? node.provider : nullptr;
    return node.rule->trait == Trait::kView ? node.input(0)->device : nullptr;
  }

  static void MoveTo(Provider* device, Value& value) {
    value.device = device;
    value.tensor.set_flag(TENON_ON_DEVICE, device != nullptr);
  }

  Value* In(Provider* device, Value* value, std::list<Node>::iterator reader) {
    if (value->device == device) return value;
    if (value->device != nullptr && device != nullptr) value = In(nullptr, value, reader);
    Value*& copy = (value->is_constant() ? constants_ : copies_)[{value, device}];
    if (copy != nullptr) return copy;
    if (value->is_constant()) {
      copy = model_.NewConstant(value->name, value->tensor);
    } else {
      copy = model_.NewValue(value->name, value->tensor);
      graph_.nodes.insert(reader, {.name = value->name,
                                   .domain = kTenonDomain,
                                   .op = device != nullptr ? "Upload" : "Download",
                                   .opset = 1,
                                   .inputs = {value},
                                   .outputs = {copy},
                                   .rule = &kCopyRule});
    }
    MoveTo(device, *copy);
    return copy;
  }

  Model& model_;
  Graph& graph_;
  Copies& constants_;  // Uploaded once, while preparing, for the whole model.
  Copies copies_;
};

}  // namespace

void InsertCopies(Model& model) {
  Copies constants;
  CopyInserter(model, model.graph, constants, {}).Run();
  model.Sweep();
}

const Provider* DeviceThatReads(const Graph& graph, const Value* input) {
  const Provider* device = nullptr;
  int others = input->readers;
  for (auto node = graph.nodes.begin(); node != graph.nodes.end() && others > 0; ++node) {
    const Trait trait = node->rule->trait;
    if (node->input(0) != input || !node->rule->runs_on_host()) continue;
    const Provider* target = trait == Trait::kCopy   ? node->output()->device
                             : trait == Trait::kView ? DeviceThatReads(graph, node->output())
                                                     : nullptr;
    if (device == nullptr) device = target;
    if (trait == Trait::kMeasure || (target != nullptr && target == device)) --others;
  }
  return others == 0 ? device : nullptr;
}

const Provider* DeviceThatMakes(const Value* output) {
  const Node* copy = output->producer;
  const bool is_download = copy != nullptr && copy->rule->trait == Trait::kCopy;
  return is_download && output->readers == 1 ? copy->input(0)->device : nullptr;
}

}  // namespace tenon::core
