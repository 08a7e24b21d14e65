// `tenon compare`: runs a model in two configurations, and names the first node whose output
// differs. The configurations are two providers, or one provider with and without the optimizer.
// It also reports how far each output is off, and how long each side takes.

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <map>
#include <optional>
#include <utility>

#include "tools/cli/commands.h"
#include "tools/cli/common/elements.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/made_up_inputs.h"
#include "tools/cli/common/reporting.h"
#include "tools/cli/compare/isolate.h"
#include "tools/cli/compare/sides.h"
#include "tools/cli/formats/containers.h"

namespace tenon::cli {
namespace {

class Comparison {
 public:
  explicit Comparison(const Arguments& arguments)
      : arguments_(arguments),
        sides_(SidesOf(arguments.session)),
        checked_(arguments.model, sides_.first.options),
        trusted_(arguments.model, sides_.second.options),
        producers_(ProducersOf(checked_)),
        files_(checked_, arguments.inputs, kAllReaders) {
    MakeUpInputs(checked_, files_.inputs());
  }

  // Compares the sides twice. The first comparison makes an extra output of every value that both
  // sides produce, which locates a difference. Extra outputs may prevent the very fusion that is
  // wrong, so the second comparison uses the unchanged sessions.
  Json Report() {
    files_.Run();
    const std::map<std::string, Producer> others = ProducersOf(trusted_);
    std::vector<std::string> shared;
    for (const auto& [name, producer] : producers_) {
      if (others.contains(name)) shared.push_back(name);
    }
    const auto exposing = [&](Side side) {
      side.options.extra_outputs = shared;
      return Session(arguments_.model, side.options);
    };
    const Session exposed = exposing(sides_.first);
    const Json inside = FirstDifference(exposed, exposing(sides_.second));
    const Json outside = FirstDifference(checked_, trusted_);
    return {{"checked", sides_.first.label},
            {"trusted", sides_.second.label},
            {"values", exposed.outputs().size()},
            {"outputs_agree", outside.is_null()},
            {"errors", Errors()},
            {"milliseconds", Times()},
            {"only_when_fused", inside.is_null() && !outside.is_null()},
            {"first_difference", inside.is_null() ? outside : inside}};
  }

 private:
  Json Errors() {
    const std::vector<Value> actual = checked_.Run(files_.inputs());
    const std::vector<Value> expected = trusted_.Run(files_.inputs());
    Json errors = Json::object();
    for (size_t i = 0; i < actual.size(); ++i) {
      if (!kFloatTypes.contains(expected[i].type())) continue;
      const std::optional<double> error = RelativeError(actual[i], expected[i]);
      if (error) errors[checked_.outputs()[i].name] = *error;
    }
    return errors;
  }

  // The shortest of three runs of each side, which take turns.
  Json Times() {
    using Clock = std::chrono::steady_clock;
    using Milliseconds = std::chrono::duration<double, std::milli>;
    Milliseconds best[] = {Clock::duration::max(), Clock::duration::max()};
    for (int turn = 0; turn < 6; ++turn) {
      const Clock::time_point start = Clock::now();
      (turn % 2 == 0 ? checked_ : trusted_).Run(files_.inputs());
      best[turn % 2] = std::min<Milliseconds>(best[turn % 2], Clock::now() - start);
    }
    return {{"checked", best[0].count()}, {"trusted", best[1].count()}};
  }

  // Describes the first output, in execution order, that differs. Returns null if all agree.
  Json FirstDifference(const Session& checked, const Session& trusted) {
    const std::vector<Value> actual = checked.Run(files_.inputs());
    const std::vector<Value> expected = trusted.Run(files_.inputs());
    std::multimap<size_t, std::pair<size_t, Producer>> ordered;
    for (size_t i = 0; i < actual.size(); ++i) {
      const auto found = producers_.find(checked.outputs()[i].name);
      const Producer producer =
          found != producers_.end()
              ? found->second
              : Producer{SIZE_MAX, SIZE_MAX, "an output", checked.outputs()[i].name, "host"};
      ordered.emplace(producer.order, std::pair(i, producer));
    }
    for (const auto& [order, entry] : ordered) {
      const auto& [i, producer] = entry;
      const std::string& name = checked.outputs()[i].name;
      try {
        Compare(Text("\"", name, "\""), actual[i], expected[i], arguments_.tolerance);
      } catch (const Error& error) {
        return {{"node", producer.node},
                {"op", producer.op},
                {"provider", producer.provider},
                {"value", name},
                {"message", error.what()}};
      }
    }
    return {};
  }

  const Arguments& arguments_;
  std::pair<Side, Side> sides_;
  Session checked_;
  Session trusted_;
  std::map<std::string, Producer> producers_;
  InputFiles files_;
};

void PrintComparison(const Json& report) {
  const auto text = [](const Json& json) { return json.get<std::string>(); };
  std::cout << text(report["checked"]) << " against " << text(report["trusted"]) << ": ";
  const Json& first = report["first_difference"];
  if (first.is_null()) {
    std::cout << "all " << report["values"] << " values agree\n";
    return;
  }
  std::cout << Text("the first difference is at node \"", text(first["node"]), "\" (",
                    text(first["op"]), " on ", text(first["provider"]), ")\n  ",
                    text(first["message"]), "\n");
  if (report["outputs_agree"].get<bool>()) std::cout << "The model's outputs still agree.\n";
  if (report["only_when_fused"].get<bool>()) {
    std::cout << "It is gone when the inner values are outputs too, so a fusion up to this node is "
                 "the likely cause.\n";
  }
}

// A decoder has dozens of outputs, so this shows the first, and the one with the largest error.
void PrintCosts(const Json& report) {
  const Json& errors = report["errors"];
  const auto worst = std::max_element(errors.begin(), errors.end());
  for (auto entry = errors.begin(); entry != errors.end(); ++entry) {
    if (entry != errors.begin() && entry != worst) continue;
    std::cout << "The output \"" << entry.key() << "\" is off by " << std::scientific
              << std::setprecision(1) << entry->get<double>() << " of its norm"
              << (entry == worst && errors.size() > 1 ? ", the most of any.\n" : ".\n");
  }
  const Json& times = report["milliseconds"];
  std::cout << std::defaultfloat << std::setprecision(3) << "A run takes "
            << times["checked"].get<double>() << " ms, against " << times["trusted"].get<double>()
            << " ms.\n";
}

}  // namespace

int CompareProviders(const Arguments& arguments) {
  if (arguments.isolates) return CompareIsolatedNodes(arguments);
  const Json report = Comparison(arguments).Report();
  if (arguments.json) {
    std::cout << Dump(report);
  } else {
    PrintComparison(report);
    PrintCosts(report);
  }
  return report["first_difference"].is_null() ? 0 : 1;
}

}  // namespace tenon::cli
