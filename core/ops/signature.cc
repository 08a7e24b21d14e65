#include "core/ops/signature.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/ops/rule.h"

namespace tenon::core {
namespace {

struct Parameter {
  std::string_view type;
  bool optional;
  bool repeats;

  bool is_variable() const { return type.size() == 1; }
  size_t variable() const { return type[0] - 'T'; }
};

std::vector<Parameter> Parse(std::string_view list) {
  std::vector<Parameter> parameters;
  for (size_t start = 0;
       (start = list.find_first_not_of(", $", start)) != std::string_view::npos;) {
    const std::string_view word = list.substr(start, list.find_first_of(", ", start) - start);
    parameters.push_back(
        {word.substr(0, word.find_first_of("?*")), word.ends_with('?'), word.ends_with('*')});
    start += word.size();
  }
  return parameters;
}

std::vector<Parameter> Inputs(std::string_view signature) {
  return Parse(signature.substr(0, signature.find("->")));
}

std::vector<Parameter> Outputs(std::string_view signature) {
  return Parse(signature.substr(signature.find("->") + 2));
}

// Calls `visit(index, value, parameter)` for each operand that is present.
template <class Visit>
void Pair(std::string_view what, const std::vector<Value*>& values,
          const std::vector<Parameter>& parameters, const Visit& visit) {
  Require(values.size() <= parameters.size() || parameters.back().repeats, "expected at most ",
          parameters.size(), " ", what, "s, but found ", values.size());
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

}  // namespace

void ApplySignature(const Node& node) {
  std::array<ElementType, 3> variables = {};
  Pair("input", node.inputs, Inputs(node.rule->signature),
       [&](size_t index, const Value& input, const Parameter& parameter) {
         const ElementType type = input.type();
         if (type == kUndefined) return;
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
  Pair("output", node.outputs, Outputs(node.rule->signature),
       [&](size_t, Value& output, const Parameter& parameter) {
         const std::string_view type = parameter.type;
         output.tensor.set_type(parameter.is_variable() ? variables[parameter.variable()]
                                : type[0] == '@'
                                    ? TypeInAttribute(node.attributes(), type.substr(1))
                                    : TypeNamed(type));
       });
}

ElementType DataType(const Node& node) {
  const Value* typed = node.input(0);
  if (node.rule != nullptr && !node.rule->signature.empty()) {
    const std::vector<Parameter> inputs = Inputs(node.rule->signature);
    typed = node.input(std::ranges::find(inputs, "T", &Parameter::type) - inputs.begin());
  }
  if (typed == nullptr) typed = node.output();
  return typed != nullptr ? typed->type() : kUndefined;
}

}  // namespace tenon::core
