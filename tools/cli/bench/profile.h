// Measures the time and memory of each step of a session, for `tenon bench` and for the page of
// `tenon inspect --html`.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tenon/tenon.hpp"
#include "tools/cli/common/reporting.h"

namespace tenon::cli {

// The constructor runs the session a few times and records every step. These runs are separate from
// the ones that measure latency, because reading the clock at every node slows a run.
class Profile {
 public:
  Profile(const Session& session, const std::vector<Input>& inputs);

  // Returns a row for each pair of operator and provider with its mean time per run, slowest first.
  Json Operators() const;
  // Returns each step's mean milliseconds per run, or null for a step that did not run or whose
  // time was not reported.
  Json StepTimes() const;
  // Returns the peak bytes of working memory at each step, or null where none was reported.
  Json StepMemory() const { return memory_; }
  // Returns all events in the Trace Event format, which Perfetto reads. Times are in microseconds.
  Json Trace() const;

 private:
  struct Event {
    size_t step;
    int64_t start;  // In nanoseconds, like `end`.
    int64_t end;
  };

  std::optional<size_t> SubgraphAround(size_t index) const;

  std::vector<const TenonStep*> steps_;
  std::vector<Event> events_;
  Json memory_;
};

}  // namespace tenon::cli
