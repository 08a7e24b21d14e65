// Translates the elementwise operators into calls of the macros in functions.cl.

#include <string>
#include <string_view>

#include "providers/opencl/kernels.h"

namespace tenon::opencl {
namespace {

struct Parameter {
  std::string_view op;
  std::string_view name;
};

constexpr Parameter kParameters[] = {
    {"BatchNormalization", "epsilon"},
    {"Elu", "alpha"},
    {"HardSigmoid", "alpha"},
    {"HardSigmoid", "beta"},
    {"LeakyRelu", "alpha"},
    {"Selu", "alpha"},
    {"Selu", "gamma"},
    {"Swish", "alpha"},
};

// Writes a call such as "Add($0, $1)". The operator's name is safe to put into source code, since
// it has matched a line of kernels.def.
std::string Call(const NodeView& node) {
  const bool is_tanh = node.op() == "Gelu" && node.attributes().String("approximate") == "tanh";
  const ElementType type = node.input(0).type();
  const bool is_integer = node.op() == "Abs" && (type == kInt32 || type == kInt64);
  std::string call = Text(is_tanh ? "Tanh" : is_integer ? "Integer" : "", node.op(), "($0");
  for (size_t i = 1; i < node.input_count(); ++i) call += Text(", $", i);
  for (const auto& [op, name] : kParameters) {
    if (op == node.op()) call += ", " + Literal(node.attributes().Float(name));
  }
  return call + ")";
}

}  // namespace

Translation TranslateFunction(const NodeView& node, const Tiles& /*tiles*/) {
  return Function{Call(node)};
}

Translation TranslateBatchNorm(const NodeView& node, const Tiles& /*tiles*/) {
  if (node.attributes().Flag("training_mode")) Decline("no kernel for training");
  return Function{Call(node), /*has_channels=*/true};
}

Translation TranslateCast(const NodeView& node, const Tiles& /*tiles*/) {
  const ElementType type = node.output(0).type();
  // Casting through int makes a float outside a byte's range wrap around, as in the CPU provider.
  return Function{type == kBool      ? "$0 != 0"
                  : type == kFloat16 ? "round_to_half($0)"
                  : Bits(type) == 8  ? "(int)$0"
                                     : "$0"};
}

Translation TranslateClip(const NodeView& node, const Tiles& /*tiles*/) {
  for (size_t i = 1; i < node.input_count(); ++i) {
    if (node.input(i) &&
        (!node.input(i).has_rank() || node.input(i).rank() > node.input(0).rank())) {
      Decline("a bound may have more axes than the data");
    }
  }
  const auto bound = [&](size_t index, std::string_view name, float fallback) {
    return node.input(index) ? Text("$", index) : Literal(node.attributes().Float(name, fallback));
  };
  const float largest = LargestFinite(node.input(0).type());
  return Function{
      Text("AtMost(AtLeast($0, ", bound(1, "min", -largest), "), ", bound(2, "max", largest), ")")};
}

Translation TranslateVariadic(const NodeView& node, const Tiles& /*tiles*/) {
  const size_t count = node.input_count();
  const bool adds = node.op() == "Sum" || node.op() == "Mean";
  // The macros Max and Min repeat their operands, so the expanded text triples with each operand.
  const size_t most = adds ? 8 : 4;
  if (count > most) Decline("no kernel for more than ", most, " operands");
  std::string expression = "$0";
  for (size_t i = 1; i < count; ++i) {
    expression = Text(adds ? "Add" : node.op(), "(", expression, ", $", i, ")");
  }
  return Function{node.op() == "Mean" ? Text("Div(", expression, ", ", count, ")") : expression};
}

}  // namespace tenon::opencl
