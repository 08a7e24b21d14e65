// Timing a session's steps.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tenon/tenon.hpp"
#include "tools/cli/common/reporting.h"

namespace tenon::cli {

// A few runs, apart from any timed ones, which reading the clock at every node would slow.
class Profile {
 public:
  Profile(const Session& session, const std::vector<Input>& inputs);

  // Each operator and provider with its time in one run, the slowest first.
  Json Operators() const;
  // Each step's milliseconds in one run, or null if it did not run or was not reported.
  Json StepTimes() const;
  // Each step's most bytes of working memory, likewise.
  Json StepMemory() const { return memory_; }
  // In the Trace Event format, whose times are microseconds.
  Json Trace() const;

 private:
  struct Event {
    size_t step;
    int64_t start;
    int64_t end;
  };

  std::optional<size_t> SubgraphAround(size_t index) const;

  std::vector<const TenonStep*> steps_;
  std::vector<Event> events_;
  Json memory_;
};

}  // namespace tenon::cli
