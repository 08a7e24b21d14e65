// Writing shape rules. A shape rule checks the shapes of a node's inputs and states those of its
// outputs, as in
//
//   void DetShape(ShapeContext& context) {
//     const Shape x = context.shape(0);
//     Require(x.size() >= 2 && MayEqual(x[x.size() - 2], x.back()), "expected square matrices");
//     context.SetShape(0, x.first(x.size() - 2));
//   }
//
// The compiler calls the rule too, when a dimension may still be unknown. Rules therefore compare
// and combine dimensions with the functions below.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/schema/operation.h"
#include "tenon/geometry.hpp"

namespace tenon::core {

class ShapeContext : public NodeView {
 public:
  ShapeContext(const BoundNode& node, bool running)
      : NodeView(node.abi()), node_(node), running_(running) {}

  const BoundNode& bound() const { return node_; }
  bool running() const { return running_; }
  Shape shape(size_t index) const { return input(index).shape(); }

  // Whether the data of a shape input can be read yet. This is true for an input that is left out.
  bool Known(size_t index) const { return running_ || !input(index) || input(index).is_constant(); }

  // Reads an input that holds a shape, with a symbol or kUnknown for each size that is not known
  // yet. Returns nothing if even the number of sizes is unknown.
  std::optional<Dims> ShapeOperand(size_t index) const;

  // Does nothing if the node leaves that output out.
  void SetShape(size_t index, Shape shape) const {
    if (output(index)) node_.outputs()[index]->SetShape(shape);
  }
  void SetRank(size_t index, size_t rank) const { SetShape(index, Dims::Filled(rank, kUnknown)); }

 private:
  const BoundNode& node_;
  bool running_;
};

// Arithmetic on dimensions that may be unknown.

constexpr bool MayEqual(int64_t a, int64_t b) { return a == b || !IsKnown(a) || !IsKnown(b); }
bool MayEqual(Shape a, Shape b);
int64_t Product(Shape dims);
int64_t Sum(int64_t a, int64_t b);

// Refuses an input that is present and does not hold exactly one element.
void RequireOneValue(const ShapeContext& context, size_t index);

// Refuse an input that is present and cannot have this shape or this rank.
void RequireShape(const ShapeContext& context, size_t index, Shape shape);
void RequireRank(const ShapeContext& context, size_t index, size_t rank);
// For GatherElements and ScatterElements: refuses a tensor of indices that is larger than the data
// along any axis but the node's.
void RequireIndicesFit(const ShapeContext& context);
// Reads an input that holds one int32 or int64. Returns kUnknown until the input can be read.
int64_t IntOperand(const ShapeContext& context, size_t index);
// Divides a size, and refuses one that the divisor does not divide.
int64_t Quotient(int64_t size, int64_t divisor);

// Refuses an operand that would not broadcast to `target` without enlarging it.
void RequireBroadcastsTo(std::string_view what, Shape operand, Shape target);

// The result of a Shape or Size node. It holds symbols if the input's shape does.
Dims Measure(const BoundNode& node);

// Declares the shape rules that the records name.
#define OPERATOR(domain, op, first, last, signature, attributes, properties, shape_rule, source) \
  void shape_rule(ShapeContext& context);
#define HOSTED(...)
#define COMPOSITE(...)
#include "contrib_ops/operators.def"
#include "core/schema/operators.def"
#undef OPERATOR
#undef HOSTED
#undef COMPOSITE

}  // namespace tenon::core
