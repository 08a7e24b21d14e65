#include "core/schema/signature.h"

#include <algorithm>

namespace tenon::core {
namespace {

std::vector<Parameter> Parse(std::string_view list) {
  std::vector<Parameter> parameters;
  for (size_t start = 0;
       (start = list.find_first_not_of(", $", start)) != std::string_view::npos;) {
    const std::string_view word = list.substr(start, list.find_first_of(", ", start) - start);
    const std::string_view type = word.substr(word.find_first_not_of("[{~"));
    parameters.push_back({type.substr(0, type.find_first_of("]}?*")),
                          word.find('?') != std::string_view::npos, word.ends_with('*'), word[0]});
    start += word.size();
  }
  return parameters;
}

Role RoleOf(std::string_view signature, const Parameter& parameter) {
  if (parameter.type.starts_with('@')) {
    return signature.find('T') == std::string_view::npos ? Role::kData : Role::kSecond;
  }
  return parameter.type == "T" ? Role::kData : parameter.type == "U" ? Role::kSecond : Role::kNone;
}

}  // namespace

std::vector<Parameter> Inputs(std::string_view signature) {
  return Parse(signature.substr(0, signature.find("->")));
}

std::vector<Parameter> Outputs(std::string_view signature) {
  return Parse(signature.substr(signature.find("->") + 2));
}

std::optional<Role> RoleOf(std::string_view signature, Operand operand) {
  const std::vector<Parameter> list = operand.is_output ? Outputs(signature) : Inputs(signature);
  if (operand.index >= list.size() && (list.empty() || !list.back().repeats)) return std::nullopt;
  return RoleOf(signature, list[std::min(operand.index, list.size() - 1)]);
}

std::optional<Operand> FirstOperand(std::string_view signature, Role role) {
  for (const bool is_output : {false, true}) {
    const std::vector<Parameter> list = is_output ? Outputs(signature) : Inputs(signature);
    for (size_t i = 0; i < list.size(); ++i) {
      if (!list[i].optional && RoleOf(signature, list[i]) == role) return Operand{is_output, i};
    }
  }
  return std::nullopt;
}

}  // namespace tenon::core
