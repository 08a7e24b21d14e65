#include "core/ops/signature.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/ops/rule.h"

namespace tenon::core {
namespace {

// Calls `visit(index, value, parameter)` for each operand that is present.
template <class Visit>
void Pair(std::string_view what, const std::vector<Value*>& values,
          const std::vector<Parameter>& parameters, const Visit& visit) {
  Require(values.size() <= parameters.size() || (!parameters.empty() && parameters.back().repeats),
          "expected at most ", parameters.size(), " ", what, "s, but found ", values.size());
  for (size_t i = 0; i < std::max(values.size(), parameters.size()); ++i) {
    const Parameter& parameter = parameters[std::min(i, parameters.size() - 1)];
    Value* value = i < values.size() ? values[i] : nullptr;
    Require(value != nullptr || parameter.optional, what, " ", i, " is missing");
    if (value != nullptr) visit(i, *value, parameter);
  }
}

ElementType TypeNamed(std::string_view name) {
  auto type = kFloat32;
  while (Name(type) != name) type = static_cast<ElementType>(type + 1);
  return type;
}

ElementType TypeInAttribute(const Attributes& attributes, std::string_view name) {
  if (name == "value") return attributes.Find(name) ? attributes.Find(name).type() : kFloat32;
  const int64_t number = attributes.Int(name);
  const auto type = static_cast<ElementType>(std::clamp<int64_t>(number, 0, INT32_MAX));
  if (Bits(type) == 0) Fail(TENON_UNSUPPORTED, "unknown element type ", number);
  return type;
}

int32_t KindOf(const Parameter& parameter) {
  return parameter.mark == '['   ? TENON_KIND_SEQUENCE
         : parameter.mark == '{' ? TENON_KIND_MAP
                                 : TENON_KIND_TENSOR;
}

using Variables = std::array<ElementType, 4>;

ElementType OutputType(const Node& node, const Variables& variables, std::string_view type) {
  const size_t bar = type.find('|');
  const bool is_last = bar == std::string_view::npos;
  const Parameter first = {type.substr(0, bar)};
  ElementType found = kUndefined;
  if (first.is_variable()) {
    found = variables[first.variable()];
  } else if (type.starts_with('#')) {
    const TensorView list = node.attributes().Find(first.type.substr(1));
    if (list && list.count() > 0) found = list.type();
    Require(found != kUndefined || !is_last, "the attribute \"", first.type.substr(1),
            "\", or one in its place, is missing");
  } else if (!type.starts_with('@')) {
    found = TypeNamed(first.type);
  } else if (is_last || node.attributes().Int(first.type.substr(1), 0) != 0) {
    found = TypeInAttribute(node.attributes(), first.type.substr(1));
  }
  return found != kUndefined || is_last ? found : OutputType(node, variables, type.substr(bar + 1));
}

}  // namespace

void ApplySignature(const Node& node, std::string_view signature) {
  Variables variables = {};
  Pair("input", node.inputs, Inputs(signature),
       [&](size_t index, const Value& input, const Parameter& parameter) {
         const ElementType type = input.type();
         if (type == kUndefined || parameter.type == "any") return;
         Require(parameter.mark == '~' ||
                     (input.tensor.kind() == KindOf(parameter) && !input.tensor.is_optional()),
                 "input ", index, " (\"", input.name, "\") should be ", KindName(KindOf(parameter)),
                 ", but is ",
                 input.tensor.is_optional() ? "optional" : KindName(input.tensor.kind()));
         std::string_view expected = parameter.type;
         if (parameter.is_variable()) {
           ElementType& bound = variables[parameter.variable()];
           if (bound == kUndefined) bound = type;
           expected = Name(bound);
         } else if (expected == "index") {
           expected = type == kInt32 ? "int32" : "int64";
         }
         Require(Name(type) == expected, "input ", index, " (\"", input.name, "\") should be ",
                 expected, ", but is ", type);
       });
  Pair("output", node.outputs, Outputs(signature),
       [&](size_t, Value& output, const Parameter& parameter) {
         if (parameter.type == "any") return;
         if (parameter.mark == '~') return output.tensor.TypeLike(node.input(0)->tensor);
         output.tensor.set_type(OutputType(node, variables, parameter.type));
         output.tensor.set_kind(KindOf(parameter));
       });
}

ElementType TypeInRole(const Node& node, std::string_view signature, Role role) {
  const std::optional<Operand> operand = FirstOperand(signature, role);
  if (!operand) return kUndefined;
  const Value* value =
      operand->is_output ? node.output(operand->index) : node.input(operand->index);
  return value != nullptr ? value->type() : kUndefined;
}

ElementType DataType(const Node& node) {
  if (node.rule != nullptr && !node.rule->signature.empty()) {
    return TypeInRole(node, node.rule->signature, Role::kData);
  }
  const Value* typed = node.input(0) != nullptr ? node.input(0) : node.output();
  return typed != nullptr ? typed->type() : kUndefined;
}

}  // namespace tenon::core
