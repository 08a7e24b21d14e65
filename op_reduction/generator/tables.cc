#include "op_reduction/generator/tables.h"

#include <algorithm>
#include <map>

#include "core/schema/signature.h"
#include "op_reduction/catalog.h"
#include "op_reduction/implied.h"
#include "op_reduction/text.h"
#include "tenon/node.hpp"

namespace tenon::reduction {
namespace {

// Reads the domain, the operator and the opsets from the first columns of a table's line.
Operator OperatorOf(const std::vector<std::string_view>& columns) {
  const std::map<std::string_view, std::string_view> domains = {
      {"Onnx", kOnnxDomain},       {"Ml", kMlDomain},
      {"Preview", kPreviewDomain}, {"Microsoft", kMicrosoftDomain},
      {"Tenon", kTenonDomain},     {"Lowered", kLoweredDomain},
      {"Quantized", kOnnxDomain},  {"Training", core::kTrainingDomain}};
  const auto opset = [&](size_t index) {
    return columns.at(index) == "kLatestOpset" ? INT32_MAX
                                               : std::stoi(std::string(columns.at(index)));
  };

  Require(domains.contains(columns.at(0)), "a table has the unknown domain ", columns.at(0));
  return {domains.at(columns.at(0)), columns.at(1), opset(2), opset(3)};
}

// A quantized group needs its own operator and QuantizeLinear.
bool KeepsLine(const Config& config, const std::vector<std::string_view>& columns) {
  return Keeps(config, OperatorOf(columns)) &&
         (columns[0] != "Quantized" ||
          Keeps(config, {kOnnxDomain, "QuantizeLinear", 1, INT32_MAX}));
}

std::string Literal(TypeSet types) {
  return types == kEveryType ? "kEveryType" : Text("TypesWithBits(", types.bits, ")");
}

}  // namespace

std::string TrimTable(std::istream& table, const Config& config,
                      const std::set<std::string_view>& rewrites) {
  std::string kept;
  bool keeps_entry = false;
  for (std::string line; std::getline(table, line);) {
    // An entry of rewrites.def continues on indented lines.
    if (!line.starts_with(' ')) {
      const std::string_view macro = std::string_view(line).substr(0, line.find('('));
      const std::vector<std::string_view> columns =
          Split(std::string_view(line).substr(std::min(macro.size() + 1, line.size())), ',');
      constexpr std::string_view kAboutOperators[] = {"OPERATOR", "HOSTED", "COMPOSITE", "KERNEL"};
      keeps_entry = macro == "REWRITE" ? rewrites.contains(columns.at(1))
                                       : std::ranges::count(kAboutOperators, macro) != 0 &&
                                             KeepsLine(config, columns);
    }
    if (keeps_entry) kept += line + '\n';
  }
  return kept;
}

std::string ListNarrowedTypes(const Config& config) {
  std::string text;
  for (const Operator& entry : Operators()) {
    const Types types = Keeps(config, entry) ? TypesOf(config, entry.domain, entry.op) : kNoTypes;
    if (!entry.needs_kernel() || types == Types{}) continue;
    text +=
        Text("{\"", entry.domain, "\", \"", entry.op, "\", ", entry.first_opset, ", ",
             entry.last_opset, ", {", Literal(types.data), ", ", Literal(types.second), "}},\n");
  }
  return text;
}

std::string ListOmissions(const Config& config, TypeSet global_types) {
  std::string words;
  const auto place_of = [&](std::string_view word) {
    const std::string ended = std::string(word) + '\0';
    if (words.find(ended) == std::string::npos) words += ended;
    return words.find(ended);
  };
  std::vector<Types> kept = {kNoTypes};
  std::string text = "inline constexpr std::initializer_list<Omission> kOmissions = {\n";
  for (const Operator& entry : Operators()) {
    const bool stays = Keeps(config, entry);
    Types types = stays ? TypesOf(config, entry.domain, entry.op) : kNoTypes;
    if (!entry.needs_kernel()) types = {};
    if (stays && types == Types{}) continue;
    if (std::ranges::count(kept, types) == 0) kept.push_back(types);
    text += "    {";
    for (const std::string_view word : {entry.domain, entry.op, entry.signature}) {
      text += Text(place_of(word), ", ");
    }
    text += Text(entry.first_opset, ", ", entry.last_opset, ", ",
                 std::ranges::find(kept, types) - kept.begin(), "},  // ", entry.op, "\n");
  }
  text += "};\ninline constexpr char kOmittedWords[] =\n    \"";
  for (const char letter : words) text += letter == '\0' ? "\\0\"\n    \"" : std::string{letter};
  text += "\";\ninline constexpr Types kKeptTypes[] = {\n";
  for (const Types types : kept) {
    text += Text("    {", Literal(types.data), ", ", Literal(types.second), "},\n");
  }
  return Text(text, "};\ninline constexpr TypeSet kGlobalTypes = ", Literal(global_types), ";\n");
}

}  // namespace tenon::reduction
