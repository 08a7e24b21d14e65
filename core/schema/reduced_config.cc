#include "core/schema/reduced_config.h"

#include <utility>

#include "core/schema/signature.h"

namespace tenon::reduction {
namespace {

// Indexed by the number of the element type.
constexpr char kTypeNames[][15] = {"",
                                   "float",
                                   "uint8_t",
                                   "int8_t",
                                   "uint16_t",
                                   "int16_t",
                                   "int32_t",
                                   "int64_t",
                                   "std::string",
                                   "bool",
                                   "MLFloat16",
                                   "double",
                                   "uint32_t",
                                   "uint64_t",
                                   "complex64",
                                   "complex128",
                                   "BFloat16",
                                   "Float8E4M3FN",
                                   "Float8E4M3FNUZ",
                                   "Float8E5M2",
                                   "Float8E5M2FNUZ"};

std::string JoinNames(TypeSet types, std::string_view separator) {
  std::string names;
  for (auto type = kFloat32; Bits(type) != 0; type = static_cast<ElementType>(type + 1)) {
    if (types.contains(type)) names += Text(names.empty() ? "" : separator, ConfigName(type));
  }
  return names;
}

// Such as {"inputs": {"0": ["int64_t"]}, "outputs": {"0": ["float"]}}.
std::string FormatTypes(const Usage& usage) {
  std::string inputs;
  std::string outputs;
  for (const core::Role role : {core::Role::kData, core::Role::kSecond}) {
    const TypeSet types = role == core::Role::kData ? usage.types.data : usage.types.second;
    if (types == kEveryType) continue;
    if (const std::optional<core::Operand> operand = FirstOperand(usage.signature, role)) {
      std::string& map = operand->is_output ? outputs : inputs;
      map += Text(map.empty() ? "\"" : ", \"", operand->index, "\": [\"",
                  JoinNames(types, "\", \""), "\"]");
    }
  }
  std::string object = inputs.empty() ? "" : Text("\"inputs\": {", inputs, "}");
  if (!outputs.empty()) object += Text(object.empty() ? "" : ", ", "\"outputs\": {", outputs, "}");
  return object.empty() ? "" : Text("{", object, "}");
}

}  // namespace

void Config::Add(Key key, Usage usage) {
  Usage& known = operators_.try_emplace(std::move(key), usage).first->second;
  known.types = known.types | usage.types;
}

std::string Config::Format() const {
  std::string text;
  std::string line_start;
  for (const auto& [key, usage] : operators_) {
    const std::string start = Text(ConfigName(key.domain), ";", key.opset, ";");
    if (start == line_start) {
      text.back() = ',';
    } else {
      text += line_start = start;
    }
    text += Text(key.op, FormatTypes(usage), "\n");
  }
  return text;
}

std::string FormatGlobalTypes(TypeSet types) {
  return Text(kGlobalTypesKey, ";", JoinNames(types, ","), "\n");
}

std::string_view ConfigName(ElementType type) {
  return static_cast<size_t>(type) < std::size(kTypeNames) ? kTypeNames[type] : Name(type);
}

}  // namespace tenon::reduction
