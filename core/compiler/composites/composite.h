// A composite is an operator that is written as a formula of others. The formula's nodes replace it
// while the model loads, so it needs no kernel, and gains from every rewrite and every provider:
//
//   void ExpandScaledSum(Composite& c) {
//     const Wire x = c.input(0);
//     c.Return(x * c.Like(c.attributes().Float("scale"), x) + c.input(1));
//   }

#pragma once

#include <initializer_list>
#include <list>
#include <string_view>
#include <vector>

#include "core/compiler/ir/graph.h"
#include "tenon/geometry.hpp"

namespace tenon::core {

class Composite;

// A value in a formula. A Wire that tests false stands for an operand that is left out.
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

// These write a node. Adding an operand that is left out, such as a missing bias, writes none.
Wire operator+(Wire a, Wire b);
Wire operator-(Wire a, Wire b);
Wire operator*(Wire a, Wire b);
Wire operator/(Wire a, Wire b);

// An attribute of a part. A name without a value copies the composite's attribute, if that is
// given.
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

  // Returns drafts of the nodes that replace a composite. Its signature must have been applied.
  static std::list<Node> Expand(Model& model, const Node& node);

  const Node& node() const { return node_; }
  Attributes attributes() const { return node_.attributes(); }
  void Forget(std::string_view attribute) { node_.attribute_list.Erase(attribute); }
  Wire input(size_t index) { return {this, node_.input(index)}; }
  // Whether anything reads this output.
  bool wants(size_t output) const { return node_.output(output) != nullptr; }
  // The number of outputs that the model names, whether they are read or not.
  size_t output_count() const { return node_.outputs.size(); }
  // Makes `result` an output of the node. Does nothing if nothing reads that output.
  void Return(Wire result, size_t output = 0);

  // These write a node. The operator's name may start with a domain. It has its newest form, unless
  // `opset` is given.
  Wire Op(std::string_view op, Wires inputs, Settings settings = {});
  std::vector<Wire> Ops(std::string_view op, std::span<const Wire> inputs, Settings settings,
                        size_t outputs, int opset = 0);
  // Inlines the graph in one of the node's attributes, with `argument` as its input, and returns
  // its output. If the node has no such attribute, this returns `argument`.
  Wire Apply(std::string_view attribute, Wire argument);

  Wire Constant(Tensor contents);
  Wire Constant(TensorView attribute);
  Wire Ints(const Dims& list) { return Constant(Tensor::Ints(list)); }
  Wire Scalar(double number, ElementType type);
  // A scalar constant of the same element type as `other`.
  Wire Like(double number, Wire other) { return Scalar(number, other.type()); }

  Wire Cast(Wire x, ElementType type);
  // Casts a narrow float to float32, so that the steps of a formula do not round or overflow.
  Wire Widened(Wire x);
  Wire Reshape(Wire x, const Dims& shape) { return Op("Reshape", {x, Ints(shape)}); }
  Wire Unsqueeze(Wire x, const Dims& axes) {
    return axes.empty() ? x : Op("Unsqueeze", {x, Ints(axes)});
  }
  Wire Transpose(Wire x, const Dims& order) { return Op("Transpose", {x}, {{"perm", order}}); }
  Wire Concat(Wires parts, int axis = 0) { return Op("Concat", parts, {{"axis", axis}}); }
  // The sizes of x's axes from `start` up to `end`, as an int64 vector.
  Wire Sizes(Wire x, int64_t start, int64_t end = INT32_MAX);
  // The vector 0, 1, ..., count - 1. The count is a scalar or a vector of one element.
  Wire Iota(Wire count);

  Composite(const Composite&) = delete;
  Composite& operator=(const Composite&) = delete;

 private:
  Composite(Model& model, const Node& node, const std::string& label, bool tries_rank)
      : model_(model),
        node_(node),
        label_(label),
        tries_rank_(tries_rank),
        is_returned_(node.outputs.size()) {}

  // With `tries_rank`, the node is a variant for one rank, and a part whose shapes do not fit is an
  // error at once.
  static std::list<Node> Write(Model& model, const Node& node, const std::string& label,
                               bool tries_rank);
  // Finds the input of the node whose unknown rank is the reason that this value's rank is unknown.
  Value* InputBehind(Value* value) const;
  void Add(Node part);
  void Copy(Wire source, Value* target);

  Model& model_;
  Node node_;
  const std::string& label_;
  bool tries_rank_;
  std::vector<bool> is_returned_;  // For each output.
  std::list<Node> parts_;
};

// Declares the functions that the records name.
#define OPERATOR(...)
#define HOSTED(...)
#define COMPOSITE(domain, op, first, last, signature, attributes, parts, expand, source) \
  void expand(Composite&);
#include "contrib_ops/operators.def"
#include "core/schema/operators.def"
#undef OPERATOR
#undef HOSTED
#undef COMPOSITE

}  // namespace tenon::core
