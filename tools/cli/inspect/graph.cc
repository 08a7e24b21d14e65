#include "tools/cli/inspect/graph.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/api/inspection.h"
#include "tools/cli/common/elements.h"

namespace tenon::cli {
namespace {

// One attribute of a forest can have millions of elements.
constexpr int64_t kMostElementsShown = 16;

// Returns the text of a tensor's first elements, or nothing if they cannot be read.
std::vector<std::string> FirstElements(TensorView tensor) {
  const int64_t count = std::min(tensor.count(), kMostElementsShown);
  if (count == 0 || tensor.data() == nullptr || tensor.is_encoded()) return {};
  std::vector<std::string> texts;
  if (tensor.type() == kString) {
    for (const TenonString& text : tensor.As<const TenonString>().first(count)) {
      texts.push_back(Text("\"", std::string_view(text.data, text.length), "\""));
    }
    return texts;
  }
  // The elements are copied because they may lie unaligned in the model's file.
  const Value first = Value::Allocate(tensor.type(), {count});
  std::memcpy(first.view().data(), tensor.data(), first.view().bytes());
  for (const long double number : Numbers(first)) texts.push_back(FormatNumber(number));
  return texts;
}

// Returns text such as `3`, `"constant"` or `[1, 1]`, or "" if the elements cannot be read.
std::string ElementsAsText(TensorView tensor) {
  const std::vector<std::string> elements = FirstElements(tensor);
  if (elements.empty()) return tensor.count() == 0 ? "[]" : "";
  std::string text;
  for (const std::string& element : elements) text += Text(text.empty() ? "" : ", ", element);
  if (tensor.count() > kMostElementsShown) text += Text(", ... ", tensor.count(), " in all");
  return tensor.rank() == 0 ? text : Text("[", text, "]");
}

Json DescribeAttributes(TenonTensors attributes) {
  Json list = Json::array();
  for (const TenonTensor* attribute : std::span(attributes.items, attributes.count)) {
    const TensorView tensor(attribute);
    std::string text = ElementsAsText(tensor);
    if (text.empty() || tensor.rank() > 1) {
      text = Text(tensor.type(), " ", tensor.shape(), text.empty() ? "" : " ", text);
    }
    list.push_back(Json::array({tensor.name(), text}));
  }
  return list;
}

// Numbers the values in the order in which they are met, and describes each once.
class ValueTable {
 public:
  // Operands that are left out are skipped.
  Json IndicesOf(TenonTensors operands) {
    Json indices = Json::array();
    for (const TenonTensor* operand : std::span(operands.items, operands.count)) {
      if (operand == nullptr) continue;
      const auto [entry, is_new] = indices_.emplace(operand, values_.size());
      if (is_new) values_.push_back(Describe(TensorView(operand)));
      indices.push_back(entry->second);
    }
    return indices;
  }

  const Json& values() const { return values_; }

 private:
  static Json Describe(TensorView tensor) {
    const bool is_tensor = tensor.kind() == TENON_KIND_TENSOR;
    Json shape = is_tensor && tensor.has_rank() ? Json::array() : Json();
    for (const int64_t dim : is_tensor ? tensor.shape() : Shape()) {
      shape.push_back(IsKnown(dim) ? Json(dim) : dim == kUnknown ? Json() : Json(dim - kUnknown));
    }
    Json value = {{"name", tensor.name()},
                  {"type", is_tensor ? Text(tensor.type())
                                     : Text(kKindNames[tensor.kind()], "(", tensor.type(), ")")},
                  {"shape", shape},
                  {"constant", tensor.is_constant()}};
    if (is_tensor && tensor.is_constant() && tensor.count() <= kMostElementsShown) {
      value["elements"] = ElementsAsText(tensor);
    }
    return value;
  }

  std::map<const TenonTensor*, size_t> indices_;
  Json values_ = Json::array();
};

}  // namespace

void AddGraph(const Session& session, Json& report) {
  ValueTable table;
  std::map<const TenonOperands*, size_t> graph_indices;
  Json graphs = Json::array();
  for (size_t index = 0; Json& node : report["nodes"]) {
    const auto [inputs, outputs, attributes, graph] = *TenonPrivateOperands(session.get(), index++);
    node["inputs"] = table.IndicesOf(inputs);
    node["outputs"] = table.IndicesOf(outputs);
    node["attributes"] = DescribeAttributes(attributes);
    if (graph == nullptr) continue;
    if (graph_indices.emplace(graph, graphs.size()).second) {
      graphs.push_back({{"inputs", table.IndicesOf(graph->inputs)},
                        {"outputs", table.IndicesOf(graph->outputs)}});
    }
    node["graph"] = graph_indices[graph];
  }
  report["graphs"] = graphs;
  report["values"] = table.values();
}

}  // namespace tenon::cli
