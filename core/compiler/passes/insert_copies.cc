#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "core/compiler/passes/placement.h"

namespace tenon::core {
namespace {

// The copy of each value in each provider's memory. The null provider stands for the host.
using Copies = std::map<std::pair<const Value*, const Provider*>, Value*>;

class CopyInserter {
 public:
  CopyInserter(Model& model, Graph& graph, Copies& copies)
      : model_(model), graph_(graph), copies_(copies) {}

  void Run() {
    for (Node& node : graph_.nodes) {
      const Provider* device = DeviceOf(node);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (node.inputs[i] == nullptr || node.Has(kMeasure)) continue;
        const Provider* wanted = node.schema->IsShapeInput(i) ? nullptr : device;
        Redirect({&node, &graph_, i}, CopyIn(wanted, node.inputs[i], node.self));
      }
      for (Value* output : node.outputs) {
        if (output != nullptr) SetDevice(*output, device);
      }
      for (Graph& branch : node.branches) CopyInserter(model_, branch, copies_).Run();
    }
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      Redirect({nullptr, &graph_, i}, CopyIn(nullptr, graph_.outputs[i], graph_.nodes.end()));
    }
    for (const Copies::key_type& key : own_) copies_.erase(key);
  }

 private:
  // The device on which a node works. A view leaves its input where it is.
  static const Provider* DeviceOf(const Node& node) {
    if (node.provider != nullptr) return node.provider->has_device() ? node.provider : nullptr;
    return node.Has(kView) ? node.input(0)->device : nullptr;
  }

  static void SetDevice(Value& value, const Provider* device) {
    value.device = device;
    value.tensor.set_flag(TENON_ON_DEVICE, device != nullptr);
  }

  // Returns the value as it lies in the device's memory, and inserts any copy before `reader`. A
  // value goes from one device to another through the host.
  Value* CopyIn(const Provider* device, Value* value, NodeIterator reader) {
    if (value->device == device) return value;
    if (value->device != nullptr && device != nullptr) value = CopyIn(nullptr, value, reader);
    Value*& copy = copies_[{value, device}];
    if (copy != nullptr) return copy;
    if (value->is_constant()) {
      copy = model_.NewConstant(value->name, value->tensor);
    } else {
      copy = model_.NewValue(value->name, value->tensor);
      own_.emplace_back(value, device);
      Node node(device != nullptr ? kUploadSchema : kDownloadSchema, {value}, {copy});
      node.name = value->name;
      Insert(graph_, reader, std::move(node));
    }
    SetDevice(*copy, device);
    return copy;
  }

  Model& model_;
  Graph& graph_;
  Copies& copies_;
  // The copies that exist only within this graph. A constant is uploaded once for the whole model.
  std::vector<Copies::key_type> own_;
};

}  // namespace

void InsertCopies(Model& model) {
  Copies copies;
  CopyInserter(model, model.graph, copies).Run();
}

// Every use of the input, also behind views, must be an upload to one device or read only the
// shape.
const Provider* DeviceThatReads(const Value* input) {
  const Provider* device = nullptr;
  for (std::vector<const Value*> values = {input}; !values.empty();) {
    const Value* value = values.back();
    values.pop_back();
    for (const Use& use : value->uses) {
      const Node* node = use.node;
      if (node == nullptr || use.graph != input->graph || use.index != 0 ||
          node->provider != nullptr || !node->Has(kView | kCopy | kMeasure)) {
        return nullptr;
      }
      if (node->Has(kView)) values.push_back(node->output());
      if (!node->Has(kCopy)) continue;
      if (device != nullptr && device != node->output()->device) return nullptr;
      device = node->output()->device;
    }
  }
  return device;
}

const Provider* DeviceThatMakes(const Value* output) {
  const Node* copy = output->producer;
  const bool is_download = copy != nullptr && copy->Has(kCopy);
  return is_download && output->uses.size() == 1 ? copy->input(0)->device : nullptr;
}

}  // namespace tenon::core
