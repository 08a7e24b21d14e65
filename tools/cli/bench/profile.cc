#include "tools/cli/bench/profile.h"

#include <algorithm>
#include <map>
#include <set>

#include "tools/cli/common/reporting.h"

namespace tenon::cli {
namespace {

constexpr int kRuns = 5;

bool HasBodies(const TenonStep& step) {
  const std::string op = OperatorOf(step);
  return op == "If" || op == "Loop" || op == "Scan" || op == "SequenceMap";
}

}  // namespace

Profile::Profile(const Session& session, const std::vector<Input>& inputs)
    : steps_(session.steps()), memory_(steps_.size(), Json()) {
  const TenonRunOptions options = {
      .size = sizeof(TenonRunOptions),
      .on_step =
          [](void* user, size_t step, int64_t start, int64_t end) {
            static_cast<Profile*>(user)->events_.push_back({step, start, end});
          },
      .on_memory =
          [](void* user, size_t step, size_t bytes) {
            Json& most = static_cast<Profile*>(user)->memory_[step];
            most = std::max(most, Json(bytes));
          },
      .user = this};
  for (int i = 0; i < kRuns; ++i) session.Run(inputs, &options);
}

Json Profile::StepTimes() const {
  Json times(steps_.size(), Json());
  for (const auto& [index, start, end] : events_) {
    const double before = times[index].is_null() ? 0 : times[index].get<double>();
    times[index] = before + static_cast<double>(end - start) / 1e6 / kRuns;
  }
  return times;
}

// Returns the index of the tenon.Subgraph step that contains this step, if there is one. The times
// reported for steps inside a subgraph are always measured by the device, not by the host.
std::optional<size_t> Profile::SubgraphAround(size_t index) const {
  size_t outer = index;
  while (outer > 0 && steps_[outer]->depth >= steps_[index]->depth) --outer;
  const bool is_inside = steps_[index]->depth > 0 && OperatorOf(*steps_[outer]) == "tenon.Subgraph";
  return is_inside ? std::optional(outer) : std::nullopt;
}

Json Profile::Operators() const {
  struct Total {
    double nodes = 0;
    double milliseconds = 0;
    bool is_device_time = false;
  };
  std::map<std::pair<std::string, std::string>, Total> totals;
  std::set<size_t> itemized;  // Subgraphs whose device has reported times for their inner nodes.
  for (const auto& [index, start, end] : events_) {
    const TenonStep& step = *steps_[index];
    // Control flow and itemized subgraphs are skipped, since their inner nodes are counted.
    if (HasBodies(step) || itemized.contains(index)) continue;
    Total& total = totals[{OperatorOf(step), ProviderOf(step)}];
    if (const std::optional<size_t> subgraph = SubgraphAround(index)) {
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
                                          {"nodes", static_cast<int>(total.nodes / kRuns)},
                                          {"ms", total.milliseconds / kRuns},
                                          {"device_time", total.is_device_time}});
  }
  Json slowest = Json::array();
  for (const auto& [time, row] : rows) slowest.push_back(row);
  return slowest;
}

Json Profile::Trace() const {
  Json list = Json::array();
  for (const auto& [index, start, end] : events_) {
    list.push_back({{"name", OperatorOf(*steps_[index])},
                    {"cat", ProviderOf(*steps_[index])},
                    {"ph", "X"},
                    {"ts", static_cast<double>(start) / 1e3},
                    {"dur", static_cast<double>(end - start) / 1e3},
                    {"pid", 1},
                    {"tid", SubgraphAround(index) ? 2 : 1},
                    {"args", {{"node", steps_[index]->name}}}});
  }
  return {{"traceEvents", list}};
}

}  // namespace tenon::cli
