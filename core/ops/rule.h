// What an operator means, apart from its arithmetic.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/graph/bound_node.h"
#include "tenon/geometry.hpp"

namespace tenon::core {

// What passes and the executor need to know of an operator, so that they keep no lists.
enum class Trait : uint8_t {
  kPlain,
  kCostly,       // Each element of its result may take a pass over a whole input.
  kElementwise,  // Broadcasts its inputs, and is indifferent to the order of their axes.
  kReduction,    // Takes `axes` and `keepdims`.
  kRearranges,   // Moves the elements of its T inputs without looking at them.
  kRandom,       // Is never folded.
  kDequantizes,  // Is not folded either, so that weights stay quantized.
  kDataSized,    // The kernel shapes its own outputs.
  kComposite,    // Is replaced by other operators while loading.
  kSubgraph,     // Nodes that one provider claimed together.
  // The executor runs the rest itself.
  kView,     // The same bytes under another shape.
  kMeasure,  // Reads only its input's shape.
  kHosted,   // Control flow and containers.
  kCopy,     // To or from a device.
};

class Composite;
class HostedLoad;
class HostedRun;
class RuleContext;

struct Rule {
  bool Covers(const Node& node) const {
    return op == node.op && domain == node.domain && first_opset <= node.opset &&
           node.opset <= last_opset;
  }
  bool runs_on_host() const { return trait >= Trait::kView; }
  bool is_shape_input(size_t index) const {
    return index < 32 && ((shape_inputs >> index) & 1) != 0;
  }

  std::string_view domain{};
  std::string_view op{};
  int first_opset = 1;
  int last_opset = 1;
  // The operands' number and types; see signature.h. Empty if `shape` sets the types too.
  std::string_view signature{};
  Trait trait = Trait::kPlain;
  // Checks the inputs' shapes and states the outputs'. The same function serves the optimizer,
  // where dimensions may be symbols, and the run. It is called only when all ranks are known.
  void (*shape)(RuleContext&) = nullptr;
  uint32_t shape_inputs = 0;  // Bit i: `shape` reads the data of input i.
  // In place of `shape`, for the traits kComposite and kHosted.
  void (*expand)(Composite&) = nullptr;
  void (*infer)(const HostedLoad&) = nullptr;
  void (*run)(const HostedRun&) = nullptr;
};

// Null if the tables have no rule for this operator at this opset.
const Rule* FindRule(const Node& node);

// Whether a model may give the node's operator this attribute, at some opset.
bool HasAttribute(const Node& node, std::string_view name);

class RuleContext : public NodeView {
 public:
  RuleContext(const BoundNode& node, bool running)
      : NodeView(node.abi()), node_(node), running_(running) {}

  const BoundNode& bound() const { return node_; }
  bool running() const { return running_; }
  Shape shape(size_t index) const { return input(index).shape(); }

  // Whether a shape input can be read yet. One that is left out can.
  bool Known(size_t index) const { return running_ || !input(index) || input(index).is_constant(); }

  // A shape given as an input, with symbols or kUnknown for what is not known yet. Nothing if even
  // its length is not.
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
void RequireOneValue(const RuleContext& context, size_t index);

// Refuses an input that is present and cannot have this shape, or rank.
void RequireShape(const RuleContext& context, size_t index, Shape shape);
void RequireRank(const RuleContext& context, size_t index, size_t rank);
// Refuses indices, one for each element, that are larger than the data off the node's axis.
void RequireIndicesFit(const RuleContext& context);
// An input of one int32 or int64, or kUnknown until it can be read.
int64_t IntOperand(const RuleContext& context, size_t index);
// Refuses a size that the divisor does not divide.
int64_t Quotient(int64_t size, int64_t divisor);

// Refuses an operand that would not broadcast to `target` without enlarging it.
void RequireBroadcastsTo(std::string_view what, Shape operand, Shape target);

// Declares the shape functions.
#define RULE(domain, op, first, last, signature, trait, function, source) \
  void function##Shape(RuleContext& context);
#include "contrib_ops/rules.def"
#include "core/ops/rules.def"
#undef RULE

}  // namespace tenon::core
