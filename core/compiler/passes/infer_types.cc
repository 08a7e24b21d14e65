// Applies the signature of an operator to a node. core/schema/signature.h explains signatures.

#include <algorithm>
#include <array>
#include <vector>

#include "core/compiler/passes/infer.h"
#include "core/schema/signature.h"

namespace tenon::core {
namespace {

// Checks the number of operands, and calls `visit(index, value, parameter)` for each that is
// present.
template <class Visit>
void ForEachOperand(std::string_view what, const std::vector<Value*>& values,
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

// The types that the letters T, U, V and W stand for.
using Variables = std::array<ElementType, 4>;

// Resolves a type such as "@dtype|V", by taking the first alternative that the node specifies.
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
  ForEachOperand("input", node.inputs, Inputs(signature),
                 [&](size_t index, const Value& input, const Parameter& parameter) {
                   const ElementType type = input.type();
                   if (type == kUndefined || parameter.type == "any") return;
                   Require(parameter.mark == '~' || (input.tensor.kind() == KindOf(parameter) &&
                                                     !input.tensor.is_optional()),
                           "input ", index, " (\"", input.name, "\") should be ",
                           KindName(KindOf(parameter)), ", but is ",
                           input.tensor.is_optional() ? "optional" : KindName(input.tensor.kind()));
                   std::string_view expected = parameter.type;
                   if (parameter.is_variable()) {
                     ElementType& bound = variables[parameter.variable()];
                     if (bound == kUndefined) bound = type;
                     expected = Name(bound);
                   } else if (expected == "index") {
                     expected = type == kInt32 ? "int32" : "int64";
                   }
                   Require(Name(type) == expected, "input ", index, " (\"", input.name,
                           "\") should be ", expected, ", but is ", type);
                 });
  ForEachOperand("output", node.outputs, Outputs(signature),
                 [&](size_t, Value& output, const Parameter& parameter) {
                   if (parameter.type == "any") return;
                   if (parameter.mark == '~') return output.tensor.TypeLike(node.input(0)->tensor);
                   output.tensor.set_type(OutputType(node, variables, parameter.type));
                   output.tensor.set_kind(KindOf(parameter));
                 });
}

}  // namespace tenon::core
