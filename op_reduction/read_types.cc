#include "op_reduction/read_types.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>

#include "core/schema/reduced_config.h"
#include "core/schema/signature.h"
#include "op_reduction/text.h"

namespace tenon::reduction {
namespace {

using core::Role;
using Json = nlohmann::json;

Json TakeObject(std::string_view& text) {
  int depth = 0;
  const auto end = std::ranges::find_if(text, [&](char letter) {
    depth += letter == '{' ? 1 : letter == '}' ? -1 : 0;
    return depth == 0;
  });
  Require(end != text.end(), "a } is missing; the types must be on one line");
  const std::string_view object(text.begin(), end + 1);
  text.remove_prefix(object.size());
  Json parsed = Json::parse(object, nullptr, /*allow_exceptions=*/false);
  Require(!parsed.is_discarded(), Quote(object), " is not valid JSON; it should look like ",
          R"({"inputs": {"0": ["float"]}}, with plain double quotes)");
  return parsed;
}

TypeSet ReadList(const Json& names) {
  const auto is_name = [](const Json& name) { return name.is_string(); };
  Require(names.is_array() && !names.empty() && std::all_of(names.begin(), names.end(), is_name),
          R"(expected a list of types, such as ["float"])");
  TypeSet types;
  for (const Json& name : names) types = types | TypeSet{ReadType(Trim(name.get<std::string>()))};
  return types;
}

Role ReadOperand(std::string_view signature, bool is_output, const std::string& index) {
  core::Operand operand = {is_output, 0};
  const auto [end, error] =
      std::from_chars(index.data(), index.data() + index.size(), operand.index);
  Require(error == std::errc() && *end == '\0', Quote(index), " is not the index of an operand");
  const std::optional<Role> role = signature.empty() ? Role::kNone : RoleOf(signature, operand);
  if (!role) Fail(TENON_INVALID_ARGUMENT, "it has no ", is_output ? "output " : "input ", index);
  return *role;
}

}  // namespace

ElementType ReadType(std::string_view name) {
  std::vector<std::string_view> names;
  for (auto type = kFloat32; Bits(type) != 0; type = static_cast<ElementType>(type + 1)) {
    if (name == ConfigName(type) || name == Name(type)) return type;
    names.insert(names.end(), {ConfigName(type), Name(type)});
  }
  Fail(TENON_INVALID_ARGUMENT, "there is no type ", Quote(name), "; the nearest name is ",
       Nearest(name, names).name);
}

Types ReadTypes(std::string_view& text, std::string_view signature) {
  const Json object = TakeObject(text);
  std::map<Role, TypeSet> listed;
  for (const auto& [key, value] : object.items()) {
    if (key == "custom") {  // OneHot's triples. Its kernel keeps all types.
      for (const Json& triple : value) ReadList(triple);
      continue;
    }
    Require(key == "inputs" || key == "outputs", R"(expected "inputs" or "outputs", but found )",
            Quote(key));
    Require(value.is_object(), Quote(key), R"( should look like {"0": ["float"]})");
    for (const auto& [index, names] : value.items()) {
      TypeSet& types = listed[ReadOperand(signature, key == "outputs", index)];
      types = types | ReadList(names);
    }
  }
  listed.insert({{Role::kData, kEveryType}, {Role::kSecond, kEveryType}});
  return {listed[Role::kData], listed[Role::kSecond]};
}

}  // namespace tenon::reduction
