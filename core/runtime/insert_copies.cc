#include <map>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "core/runtime/placement.h"

namespace tenon::core {
namespace {

constexpr Rule kCopyRule = {.trait = Trait::kCopy, .shape = KeepShape};

// The copy of each value in each memory.
using Copies = std::map<std::pair<const Value*, const Provider*>, Value*>;

class CopyInserter {
 public:
  CopyInserter(Model& model, Graph& graph, Copies& copies)
      : model_(model), graph_(graph), copies_(copies) {}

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
      for (Graph& branch : node->branches) CopyInserter(model_, branch, copies_).Run();
    }
    for (Value*& output : graph_.outputs) output = In(nullptr, output, graph_.nodes.end());
    for (const Copies::key_type& key : own_) copies_.erase(key);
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
    Value*& copy = copies_[{value, device}];
    if (copy != nullptr) return copy;
    if (value->is_constant()) {
      copy = model_.NewConstant(value->name, value->tensor);
    } else {
      copy = model_.NewValue(value->name, value->tensor);
      own_.emplace_back(value, device);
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
  Copies& copies_;
  // Those that end with this graph. Constants are uploaded once, for the whole model.
  std::vector<Copies::key_type> own_;
};

}  // namespace

void InsertCopies(Model& model) {
  Copies copies;
  CopyInserter(model, model.graph, copies).Run();
  model.Sweep();
}

std::vector<const Provider*> DevicesThatRead(const Model& model) {
  struct Use {
    const Provider* device = nullptr;
    int readers = 0;  // Those that need the data only there.
  };
  std::unordered_map<const Value*, Use> uses;
  const auto device_of = [&](const Value* value) {
    return uses[value].readers == value->readers ? uses[value].device : nullptr;
  };
  for (const Node& node : model.graph.nodes | std::views::reverse) {
    if (!node.rule->runs_on_host()) continue;
    const Trait trait = node.rule->trait;
    const Provider* target = trait == Trait::kCopy   ? node.output()->device
                             : trait == Trait::kView ? device_of(node.output())
                                                     : nullptr;
    Use& use = uses[node.input(0)];
    if (use.device == nullptr) use.device = target;
    if (trait == Trait::kMeasure || (target != nullptr && target == use.device)) ++use.readers;
  }
  std::vector<const Provider*> devices;
  devices.reserve(model.inputs.size());
  for (const Port& input : model.inputs) devices.push_back(device_of(input.value));
  return devices;
}

const Provider* DeviceThatMakes(const Value* output) {
  const Node* copy = output->producer;
  const bool is_download = copy != nullptr && copy->rule->trait == Trait::kCopy;
  return is_download && output->readers == 1 ? copy->input(0)->device : nullptr;
}

}  // namespace tenon::core
