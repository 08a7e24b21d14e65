// Writing an operator as a formula of others, which replace it while the model loads.

#pragma once

#include <initializer_list>
#include <list>
#include <string_view>
#include <vector>

#include "core/graph/graph.h"
#include "tenon/geometry.hpp"

namespace tenon::core {

class Composite;

// A value in a formula, or none for an operand that is left out.
struct Wire {
  explicit operator bool() const { return value != nullptr; }
  ElementType type() const { return value->type(); }
  bool has_rank() const { return value->tensor.has_rank(); }
  // If only the run knows the rank, the formula is written once for each; see rank_switch.h.
  Shape shape() const;
  int64_t rank() const { return std::ssize(shape()); }

  Composite* owner = nullptr;
  Value* value = nullptr;
};

// Adding none changes nothing.
Wire operator+(Wire a, Wire b);
Wire operator-(Wire a, Wire b);
Wire operator*(Wire a, Wire b);
Wire operator/(Wire a, Wire b);

// An attribute of a part. A name alone copies the composite's own, if it has one.
struct Setting {
  Setting(const char* name) : name(name) {}  // NOLINT(google-explicit-constructor)
  Setting(const char* name, int64_t number);
  Setting(const char* name, int number) : Setting(name, int64_t{number}) {}
  Setting(const char* name, float number);
  Setting(const char* name, std::string_view text);
  Setting(const char* name, const Dims& list);
  Setting(const char* name, TensorView tensor);

  const char* name;
  Tensor value{kUndefined};
};

class Composite {
 public:
  using Wires = std::initializer_list<Wire>;
  using Settings = std::initializer_list<Setting>;

  // The nodes that stand for this one, whose signature must have been applied.
  static std::list<Node> Expand(Model& model, Node& node);

  const Node& node() const { return node_; }
  Attributes attributes() const { return node_.attributes(); }
  void Forget(std::string_view attribute) { node_.attribute_list.Erase(attribute); }
  Wire input(size_t index) { return {this, node_.input(index)}; }
  bool wants(size_t output) const { return node_.output(output) != nullptr; }
  // Does nothing if the node leaves that output out.
  void Return(Wire result, size_t output = 0);

  // The name may start with a domain. The operator has its newest form, unless `opset` is given.
  Wire Op(std::string_view op, Wires inputs, Settings settings = {});
  std::vector<Wire> Ops(std::string_view op, std::span<const Wire> inputs, Settings settings,
                        size_t outputs, int opset = 0);
  // The node's graph of this name, applied to one value. Without one, that value.
  Wire Apply(std::string_view attribute, Wire argument);

  Wire Constant(Tensor contents);
  Wire Constant(TensorView attribute);
  Wire Ints(const Dims& list) { return Constant(Tensor::Ints(list)); }
  Wire Scalar(double number, ElementType type);
  Wire Like(double number, Wire other) { return Scalar(number, other.type()); }

  Wire Cast(Wire x, ElementType type);
  // As float32 if its type is a narrower float, so that steps in between do not round or overflow.
  Wire Widened(Wire x);
  Wire Reshape(Wire x, const Dims& shape) { return Op("Reshape", {x, Ints(shape)}); }
  Wire Unsqueeze(Wire x, const Dims& axes) {
    return axes.empty() ? x : Op("Unsqueeze", {x, Ints(axes)});
  }
  Wire Transpose(Wire x, const Dims& order) { return Op("Transpose", {x}, {{"perm", order}}); }
  Wire Concat(Wires parts, int axis = 0) { return Op("Concat", parts, {{"axis", axis}}); }
  // Some of the dimensions, as a vector.
  Wire Sizes(Wire x, int64_t start, int64_t end = INT32_MAX);
  // 0, 1, ... up to a count in a scalar or a vector of one.
  Wire Iota(Wire count);

  Composite(const Composite&) = delete;
  Composite& operator=(const Composite&) = delete;

 private:
  Composite(Model& model, Node& node, bool tries_rank)
      : model_(model), node_(node), tries_rank_(tries_rank), label_(node.Label()) {}

  // When it tries a rank, any part that does not fit is an error at once.
  static std::list<Node> Write(Model& model, Node& node, bool tries_rank);
  // The input of the node whose unknown rank makes that of this value unknown.
  Value* InputBehind(Value* value) const;
  void Add(Node part);
  void Copy(Wire source, Value* target);

  Model& model_;
  Node& node_;
  bool tries_rank_;
  std::string label_;
  std::list<Node> parts_;
};

// NOLINTBEGIN(readability-redundant-declaration)
#define COMPOSITE(domain, op, first, last, signature, parts, function, source) \
  void Expand##function(Composite&);
#include "contrib_ops/composites.def"
#include "core/ops/composites.def"
#undef COMPOSITE
// NOLINTEND(readability-redundant-declaration)

}  // namespace tenon::core
