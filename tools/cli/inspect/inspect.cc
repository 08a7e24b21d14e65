// `tenon inspect`: reports a model's inputs and outputs, the provider of each node, and the
// fusions. The report is built as JSON, and then printed as it is, as text, or as an HTML page.

#include <iostream>
#include <map>
#include <sstream>

#include "core/api/inspection.h"
#include "tools/cli/commands.h"
#include "tools/cli/common/files.h"
#include "tools/cli/common/reporting.h"
#include "tools/cli/inspect/page.h"

namespace tenon::cli {
namespace {

std::string TypeOf(const Port& port) {
  std::string type = port.key_type != kUndefined ? Text("map(", port.key_type, ", ", port.type, ")")
                                                 : Text(port.type);
  if (port.kind == TENON_KIND_SEQUENCE) type = Text("sequence(", type, ")");
  return port.is_optional ? Text("optional(", type, ")") : type;
}

Json DescribePorts(const std::vector<Port>& ports) {
  Json list = Json::array();
  for (const Port& port : ports) {
    Json shape = port.has_rank ? Json::array() : Json();
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      const std::string& name = port.dim_names[axis];
      shape.push_back(port.shape[axis] >= 0 ? Json(port.shape[axis])
                      : name.empty()        ? Json()
                                            : Json(name));
    }
    list.push_back({{"name", port.name},
                    {"type", TypeOf(port)},
                    {"shape", shape},
                    {"has_default", port.has_default}});
  }
  return list;
}

Json DescribeSession(const Session& session) {
  Json nodes = Json::array();
  std::map<std::string, int> operators;
  for (const TenonStep* step : session.steps()) {
    Json declined = Json::object();
    for (const TenonEntry& refusal : std::span(step->refusals, step->refusal_count)) {
      declined[refusal.key] = refusal.value;
    }
    nodes.push_back({{"name", step->name},
                     {"op", OperatorOf(*step)},
                     {"provider", ProviderOf(*step)},
                     {"depth", step->depth},
                     {"note", step->note},
                     {"declined", declined}});
    ++operators[OperatorOf(*step)];
  }
  Json fusions = Json::array();
  while (const TenonFusion* fusion = TenonPrivateFusion(session.get(), fusions.size())) {
    fusions.push_back(
        {{"name", fusion->name}, {"node", fusion->node}, {"refusal", fusion->refusal}});
  }
  return {{"properties", session.properties()},
          {"metadata", session.metadata()},
          {"inputs", DescribePorts(session.inputs())},
          {"outputs", DescribePorts(session.outputs())},
          {"operators", operators},
          {"nodes", nodes},
          {"fusions", fusions}};
}

// Formats a JSON value for the terminal: a string without quotes, null as "?", an array as [a, b].
std::string AsText(const Json& json) {
  if (json.is_string()) return json;
  if (!json.is_array()) return json.is_null() ? "?" : json.dump();
  std::string items;
  for (const Json& item : json) items += Text(items.empty() ? "" : ", ", AsText(item));
  return Text("[", items, "]");
}

void PrintNodes(const Json& report) {
  for (const char* section : {"properties", "metadata"}) {
    for (const auto& [key, value] : report[section].items()) {
      if (!AsText(value).empty()) std::cout << key << ": " << AsText(value) << '\n';
    }
  }
  for (const char* section : {"inputs", "outputs"}) {
    std::cout << '\n' << section << '\n';
    for (const Json& port : report[section]) {
      std::cout << Text("  ", AsText(port["name"]), ": ", AsText(port["type"]), " ",
                        AsText(port["shape"]), port["has_default"] ? " (has a default)\n" : "\n");
    }
  }
  std::cout << "\noperators\n";
  for (const auto& [op, count] : report["operators"].items()) {
    std::cout << Text("  ", op, ": ", AsText(count), "\n");
  }
  std::cout << "\nnodes\n";
  for (const Json& node : report["nodes"]) {
    const std::string indent(2 + 2 * node["depth"].get<size_t>(), ' ');
    std::cout << Text(indent, AsText(node["provider"]), "  ", AsText(node["op"]), "  ",
                      AsText(node["name"]), "\n");
    std::istringstream note(AsText(node["note"]));
    for (std::string line; std::getline(note, line);) std::cout << Text(indent, "  ", line, "\n");
    for (const auto& [provider, reason] : node["declined"].items()) {
      std::cout << Text(indent, "  declined by ", provider, ": ", AsText(reason), "\n");
    }
  }
}

}  // namespace

int Inspect(const Arguments& arguments) {
  RequireOtherFile(arguments.output, arguments.model);
  const Session session(arguments.model, arguments.session);
  const Json report = DescribeSession(session);
  if (!arguments.output.empty()) {
    WriteFiles({{arguments.output, Page(session, arguments, report)}});
  } else if (arguments.json) {
    std::cout << Dump(report);
  } else {
    PrintNodes(report);
  }
  return 0;
}

}  // namespace tenon::cli
