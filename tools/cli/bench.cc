// tenon bench

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <optional>
#include <set>

#include "tools/cli/commands.h"
#include "tools/cli/containers.h"
#include "tools/cli/files.h"
#include "tools/cli/inputs.h"
#include "tools/cli/json.h"
#include "tools/cli/steps.h"
#include "tools/cli/stopwatch.h"

namespace tenon::cli {
namespace {

constexpr int kProfiledRuns = 5;
constexpr size_t kShownOperators = 12;

double PeakMegabytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes * 1024 / 1e6;
}

Json MeasureLatency(const Session& session, const std::vector<Input>& inputs,
                    const Arguments& arguments) {
  std::vector<double> times;
  const Stopwatch total;
  do {
    const Stopwatch one;
    session.Run(inputs);
    times.push_back(one.milliseconds());
  } while (arguments.runs ? std::ssize(times) < *arguments.runs
                          : total.milliseconds() < 1000 * arguments.seconds);
  std::ranges::sort(times);
  const auto percentile = [&](size_t percent) { return times[times.size() * percent / 100]; };
  return {{"runs", times.size()},
          {"min", times.front()},
          {"p50", percentile(50)},
          {"p90", percentile(90)},
          {"p99", percentile(99)}};
}

struct Event {
  size_t step;
  int64_t start;
  int64_t end;
};

// Apart from the timed runs, which reading the clock at every node would slow.
std::vector<Event> Profile(const Session& session, const std::vector<Input>& inputs) {
  std::vector<Event> events;
  const TenonRunOptions options = {
      .size = sizeof(TenonRunOptions),
      .on_step =
          [](void* user, size_t step, int64_t start, int64_t end) {
            static_cast<std::vector<Event>*>(user)->push_back({step, start, end});
          },
      .on_step_user = &events};
  for (int i = 0; i < kProfiledRuns; ++i) session.Run(inputs, &options);
  return events;
}

// The subgraph that a step is a node of. Only a device's own times are reported for such steps.
std::optional<size_t> SubgraphAround(const std::vector<const TenonStep*>& steps, size_t index) {
  size_t outer = index;
  while (outer > 0 && steps[outer]->depth >= steps[index]->depth) --outer;
  const bool is_inside = steps[index]->depth > 0 && OperatorOf(*steps[outer]) == "tenon.Subgraph";
  return is_inside ? std::optional(outer) : std::nullopt;
}

Json SlowestOperators(const std::vector<const TenonStep*>& steps,
                      const std::vector<Event>& events) {
  struct Total {
    double nodes = 0;
    double milliseconds = 0;
    bool is_device_time = false;
  };
  std::map<std::pair<std::string, std::string>, Total> totals;
  std::set<size_t> itemized;
  for (const auto& [index, start, end] : events) {
    const TenonStep& step = *steps[index];
    if (OperatorOf(step) == "If" || itemized.contains(index)) continue;  // Its nodes are counted.
    Total& total = totals[{OperatorOf(step), ProviderOf(step)}];
    if (const std::optional<size_t> subgraph = SubgraphAround(steps, index)) {
      itemized.insert(*subgraph);
      total.is_device_time = true;
    }
    total.nodes += 1;
    total.milliseconds += static_cast<double>(end - start) / 1e6;
  }
  std::multimap<double, Json, std::greater<>> rows;
  for (const auto& [key, total] : totals) {
    rows.emplace(total.milliseconds, Json{{"op", key.first},
                                          {"provider", key.second},
                                          {"nodes", static_cast<int>(total.nodes / kProfiledRuns)},
                                          {"ms", total.milliseconds / kProfiledRuns},
                                          {"device_time", total.is_device_time}});
  }
  Json slowest = Json::array();
  for (const auto& [time, row] : rows) slowest.push_back(row);
  return slowest;
}

// In the Trace Event format, whose times are microseconds.
Json Trace(const std::vector<const TenonStep*>& steps, const std::vector<Event>& events) {
  Json list = Json::array();
  for (const auto& [index, start, end] : events) {
    list.push_back({{"name", OperatorOf(*steps[index])},
                    {"cat", ProviderOf(*steps[index])},
                    {"ph", "X"},
                    {"ts", static_cast<double>(start) / 1e3},
                    {"dur", static_cast<double>(end - start) / 1e3},
                    {"pid", 1},
                    {"tid", SubgraphAround(steps, index) ? 2 : 1},
                    {"args", {{"node", steps[index]->name}}}});
  }
  return {{"traceEvents", list}};
}

void Print(const Json& report, const std::vector<Input>& inputs) {
  for (const Input& input : inputs) {
    std::cout << Text("input        ", input.name, ": ", input.value.type(), " ",
                      input.value.shape(), "\n");
  }
  const Json& latency = report["latency_ms"];
  std::cout << std::fixed << std::setprecision(3) << "load         "
            << report["load_ms"].get<double>() << " ms\nfirst run    "
            << report["first_run_ms"].get<double>() << " ms\nlatency     ";
  for (const char* key : {"min", "p50", "p90", "p99"}) {
    std::cout << ' ' << key << ' ' << latency[key].get<double>();
  }
  std::cout << " ms, over " << latency["runs"] << " runs\npeak memory  " << std::setprecision(1)
            << report["peak_memory_mb"].get<double>() << " MB\n\n        ms  nodes  operator\n"
            << std::setprecision(3);
  for (size_t i = 0; i < std::min(report["operators"].size(), kShownOperators); ++i) {
    const Json& row = report["operators"][i];
    std::cout << std::setw(10) << row["ms"].get<double>() << std::setw(7) << row["nodes"].get<int>()
              << "  " << row["op"].get<std::string>() << " (" << row["provider"].get<std::string>()
              << (row["device_time"].get<bool>() ? ", device time)\n" : ")\n");
  }
}

}  // namespace

int Bench(const Arguments& arguments) {
  const Stopwatch loading;
  const Session session(arguments.model, arguments.session);
  Json report = {{"load_ms", loading.milliseconds()}};
  InputFiles files(session, arguments.inputs, ReadValue);
  std::vector<Input>& inputs = files.inputs();
  MakeUpInputs(session, inputs);
  const Stopwatch first_run;
  files.Run();
  report["first_run_ms"] = first_run.milliseconds();
  report["latency_ms"] = MeasureLatency(session, inputs, arguments);
  report["peak_memory_mb"] = PeakMegabytes();
  const std::vector<Event> events = Profile(session, inputs);
  report["operators"] = SlowestOperators(session.steps(), events);
  if (!arguments.trace.empty()) {
    WriteFiles({{arguments.trace, Dump(Trace(session.steps(), events), -1)}});
  }
  if (arguments.json) {
    std::cout << Dump(report);
  } else {
    Print(report, inputs);
  }
  return 0;
}

}  // namespace tenon::cli
