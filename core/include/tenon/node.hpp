// Read access to a node's attributes and operands, for shape rules and kernels alike.

#ifndef TENON_NODE_HPP_
#define TENON_NODE_HPP_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "tenon/types.hpp"

namespace tenon {

// The newest opset of ONNX's own domain that this version of Tenon knows.
inline constexpr int kLatestOpset = 29;

inline constexpr const char* kOnnxDomain = "";
inline constexpr const char* kMlDomain = "ai.onnx.ml";
inline constexpr const char* kPreviewDomain = "ai.onnx.preview";
inline constexpr const char* kMicrosoftDomain = "com.microsoft";
// Operators that the optimizer makes for any provider.
inline constexpr const char* kTenonDomain = "tenon";
// Operators with a layout and an epilogue, made only for a provider that registers them.
inline constexpr const char* kLoweredDomain = "tenon.lowered";
// A standard operator with the DequantizeLinear nodes before it and the QuantizeLinear after it.
inline constexpr const char* kQuantizedDomain = "tenon.quantized";

// A node's attributes. Where the model leaves an attribute out, Int, Float, String, Flag and Choose
// give the default from the operator's record. So for a HardSigmoid without attributes,
// Float("alpha") is 0.2, while Find("alpha") finds nothing.
class Attributes {
 public:
  explicit Attributes(TenonTensors given, TenonTensors defaults = {})
      : given_(given), defaults_(defaults) {}

  // The attribute as the model gives it. The view tests false if the model leaves it out.
  TensorView Find(std::string_view name) const { return Search(given_, name); }

  // These fail if the attribute is left out and has no default.
  int64_t Int(std::string_view name) const { return Required<int64_t>(name); }
  float Float(std::string_view name) const { return Required<float>(name); }
  std::string_view String(std::string_view name) const { return View(Required<TenonString>(name)); }

  // False if the attribute is left out and has no default.
  bool Flag(std::string_view name) const {
    const auto* value = GivenOrDefault<int64_t>(name);
    return value != nullptr && *value != 0;
  }

  // Returns the position of a string attribute's value among `values`. That is 0 if the attribute
  // is left out and has no default.
  size_t Choose(std::string_view name, std::initializer_list<std::string_view> values) const {
    const auto* value = GivenOrDefault<TenonString>(name);
    if (value == nullptr) return 0;
    const auto* found = std::ranges::find(values, View(*value));
    Require(found != values.end(), "unknown ", name, " \"", View(*value), "\"");
    return found - values.begin();
  }

  // These give `fallback` if the model leaves the attribute out. They serve a provider's own
  // operators, which have no record, and defaults that depend on the operands.
  int64_t Int(std::string_view name, int64_t fallback) const { return GivenOr(name, fallback); }
  float Float(std::string_view name, float fallback) const { return GivenOr(name, fallback); }
  std::string_view String(std::string_view name, std::string_view fallback) const {
    return View(GivenOr(name, TenonString{fallback.data(), fallback.size()}));
  }
  bool Flag(std::string_view name, bool fallback) const { return Int(name, fallback ? 1 : 0) != 0; }

  // A list is empty if the model leaves it out.
  std::span<const int64_t> Ints(std::string_view name) const { return List<int64_t>(Find(name)); }
  std::span<const float> Floats(std::string_view name) const { return List<float>(Find(name)); }
  std::span<const TenonString> Strings(std::string_view name) const {
    return List<TenonString>(Find(name));
  }

 private:
  static TensorView Search(TenonTensors list, std::string_view name) {
    for (const TenonTensor* attribute : std::span(list.items, list.count)) {
      if (attribute->name[0] == name[0] && attribute->name == name) return TensorView(attribute);
    }
    return TensorView();
  }

  template <class T>
  static std::span<const T> List(TensorView attribute) {
    if (!attribute) return {};
    if (attribute.type() != kTypeOf<T>) {
      Fail(TENON_INVALID_MODEL, "the attribute \"", attribute.name(), "\" should be ", kTypeOf<T>,
           ", but is ", attribute.type());
    }
    return attribute.As<const T>();
  }

  // Null if the attribute is absent or an empty list.
  template <class T>
  static const T* Single(TensorView attribute) {
    const std::span<const T> values = List<T>(attribute);
    if (values.size() > 1) {
      Fail(TENON_INVALID_MODEL, "the attribute \"", attribute.name(),
           "\" should be one value, not a list");
    }
    return values.empty() ? nullptr : values.data();
  }

  template <class T>
  T GivenOr(std::string_view name, T fallback) const {
    const T* value = Single<T>(Find(name));
    return value != nullptr ? *value : fallback;
  }

  template <class T>
  const T* GivenOrDefault(std::string_view name) const {
    const T* value = Single<T>(Find(name));
    return value != nullptr ? value : Single<T>(Search(defaults_, name));
  }

  template <class T>
  T Required(std::string_view name) const {
    const T* value = GivenOrDefault<T>(name);
    if (value == nullptr) Fail(TENON_INVALID_MODEL, "the attribute \"", name, "\" is missing");
    return *value;
  }

  TenonTensors given_;
  TenonTensors defaults_;
};

class NodeView {
 public:
  explicit NodeView(const TenonNode* node) : node_(node) {}

  std::string_view name() const { return node_->name; }
  std::string_view domain() const { return node_->domain; }
  std::string_view op() const { return node_->op; }
  int opset() const { return node_->opset; }
  Attributes attributes() const {
    const bool has_defaults = node_->size > offsetof(TenonNode, defaults);
    return Attributes(node_->attributes, has_defaults ? node_->defaults : TenonTensors{});
  }

  // An operand that is left out, or past the count, gives a view that tests false.
  size_t input_count() const { return node_->inputs.count; }
  size_t output_count() const { return node_->outputs.count; }
  TensorView input(size_t index) const { return Item(node_->inputs, index); }
  TensorView output(size_t index) const { return Item(node_->outputs, index); }

  // A subgraph's nodes.
  size_t body_count() const { return node_->body_count; }
  NodeView body(size_t index) const { return NodeView(node_->body[index]); }

  // Axes, bounds or the like, which older opsets give as an attribute and newer ones as an int32
  // or int64 input. Empty if there is neither.
  Dims Ints(std::string_view attribute, size_t index) const {
    const TensorView operand = input(index);
    if (!operand) return attributes().Ints(attribute);
    if (operand.type() == kInt64) return operand.As<const int64_t>();
    Dims values;
    for (const int32_t value : operand.As<const int32_t>()) values.push_back(value);
    return values;
  }

 private:
  static TensorView Item(const TenonTensors& list, size_t index) {
    return TensorView(index < list.count ? list.items[index] : nullptr);
  }

  const TenonNode* node_;
};

// What the elements of a quantized tensor stand for: (element - zero_point) * scale.
struct Quantization {
  // Of a QuantizeLinear or DequantizeLinear node.
  static Quantization Of(const NodeView& node) {
    return {node.input(1), node.input(2), node.attributes().Int("axis"),
            node.attributes().Int("block_size")};
  }
  // Of the operands of a node in kQuantizedDomain. An input that is not quantized has no scale.
  static Quantization OfInput(const NodeView& node, size_t index) {
    return Named(node.attributes(), Text("input", index));
  }
  // A group that ends in a clamp also has the attributes `output.min` and `output.max`.
  static Quantization OfOutput(const NodeView& node) { return Named(node.attributes(), "output"); }

  TensorView scale;       // One value, one for each position along `axis`, or one for each block.
  TensorView zero_point;  // Like the scale, or absent for zero.
  int64_t axis;
  int64_t block_size;  // Along `axis`; 0 unless there are blocks.

 private:
  static Quantization Named(const Attributes& attributes, const std::string& operand) {
    return {attributes.Find(operand + ".scale"), attributes.Find(operand + ".zero_point"),
            attributes.Int(operand + ".axis", 1), attributes.Int(operand + ".block_size", 0)};
  }
};

}  // namespace tenon

#endif  // TENON_NODE_HPP_
