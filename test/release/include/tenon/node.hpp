// Read access to a node's attributes and operands, for shape rules and kernels alike.

#ifndef TENON_NODE_HPP_
#define TENON_NODE_HPP_

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "tenon/types.hpp"

namespace tenon {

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

class Attributes {
 public:
  explicit Attributes(TenonTensors list) : list_(list.items, list.count) {}

  TensorView Find(std::string_view name) const {
    for (const TenonTensor* attribute : list_) {
      if (attribute->name[0] == name[0] && attribute->name == name) return TensorView(attribute);
    }
    return TensorView();
  }

  int64_t Int(std::string_view name) const {
    if (!Find(name)) Fail(TENON_INVALID_MODEL, "the attribute \"", name, "\" is missing");
    return Int(name, 0);
  }
  int64_t Int(std::string_view name, int64_t fallback) const { return Single(name, fallback); }
  bool Flag(std::string_view name, bool fallback = false) const {
    return Int(name, fallback ? 1 : 0) != 0;
  }
  float Float(std::string_view name, float fallback) const { return Single(name, fallback); }
  std::string_view String(std::string_view name, std::string_view fallback) const {
    return View(Single(name, TenonString{fallback.data(), fallback.size()}));
  }
  // Which of its possible values a string attribute has. The first is the default.
  size_t Choose(std::string_view name, std::initializer_list<std::string_view> values) const {
    const std::string_view value = String(name, *values.begin());
    const auto* found = std::ranges::find(values, value);
    Require(found != values.end(), "unknown ", name, " \"", value, "\"");
    return found - values.begin();
  }
  // Empty if absent.
  std::span<const int64_t> Ints(std::string_view name) const { return List<int64_t>(name); }
  std::span<const float> Floats(std::string_view name) const { return List<float>(name); }
  std::span<const TenonString> Strings(std::string_view name) const {
    return List<TenonString>(name);
  }

 private:
  template <class T>
  std::span<const T> List(std::string_view name) const {
    const TensorView attribute = Find(name);
    if (!attribute) return {};
    if (attribute.type() != kTypeOf<T>) {
      Fail(TENON_INVALID_MODEL, "the attribute \"", name, "\" should be ", kTypeOf<T>, ", but is ",
           attribute.type());
    }
    return attribute.As<const T>();
  }

  template <class T>
  T Single(std::string_view name, T fallback) const {
    const std::span<const T> values = List<T>(name);
    if (values.size() > 1) {
      Fail(TENON_INVALID_MODEL, "the attribute \"", name, "\" should be one value, not a list");
    }
    return values.empty() ? fallback : values[0];
  }

  std::span<const TenonTensor* const> list_;
};

class NodeView {
 public:
  explicit NodeView(const TenonNode* node) : node_(node) {}

  std::string_view name() const { return node_->name; }
  std::string_view domain() const { return node_->domain; }
  std::string_view op() const { return node_->op; }
  int opset() const { return node_->opset; }
  Attributes attributes() const { return Attributes(node_->attributes); }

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
    return {node.input(1), node.input(2), node.attributes().Int("axis", 1),
            node.attributes().Int("block_size", 0)};
  }
  // Of the operands of a node in kQuantizedDomain. An input that is not quantized has no scale.
  static Quantization OfInput(const NodeView& node, size_t index) {
    return Named(node.attributes(), Text("input", index));
  }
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
