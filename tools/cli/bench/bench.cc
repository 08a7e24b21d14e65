// `tenon bench`: measures a model's load time, latency, peak memory and time per operator.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iomanip>
#include <iostream>

#include "tools/cli/bench/profile.h"
#include "tools/cli/commands.h"
#include "tools/cli/common/files.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/made_up_inputs.h"
#include "tools/cli/common/reporting.h"
#include "tools/cli/formats/containers.h"

namespace tenon::cli {
namespace {

constexpr size_t kShownOperators = 12;

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Returns the peak resident memory of this process.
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

void PrintBenchmark(const Json& report, const std::vector<Input>& inputs) {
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
  RequireOtherFile(arguments.trace, arguments.model);
  const Stopwatch loading;
  const Session session(arguments.model, arguments.session);
  Json report = {{"load_ms", loading.milliseconds()}};
  InputFiles files(session, arguments.inputs, kAllReaders);
  std::vector<Input>& inputs = files.inputs();
  MakeUpInputs(session, inputs);
  const Stopwatch first_run;
  files.Run();
  report["first_run_ms"] = first_run.milliseconds();
  report["latency_ms"] = MeasureLatency(session, inputs, arguments);
  report["peak_memory_mb"] = PeakMegabytes();
  const Profile profile(session, inputs);
  report["operators"] = profile.Operators();
  if (!arguments.trace.empty()) {
    WriteFiles({{arguments.trace, Dump(profile.Trace(), -1)}});
  }
  if (arguments.json) {
    std::cout << Dump(report);
  } else {
    PrintBenchmark(report, inputs);
  }
  return 0;
}

}  // namespace tenon::cli
