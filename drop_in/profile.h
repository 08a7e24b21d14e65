#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::drop_in {

// Records the runs of a session, as a trace whose events are named like ONNX Runtime's.
class Profile {
 public:
  static constexpr size_t kMostEvents = 1'000'000;
  static constexpr size_t kWholeRun = SIZE_MAX;

  struct Event {
    size_t step;  // Or kWholeRun.
    int64_t start;
    int64_t end;
    uint32_t thread = 0;
  };

  explicit Profile(const std::string& prefix);

  // Nanoseconds on the clock of TenonRunOptions.on_step.
  static int64_t Now();
  // Nanoseconds since 1970.
  uint64_t start_time() const { return start_time_; }

  // Adds the events of one run on this thread.
  void Add(std::vector<Event> events);
  // Writes the file and returns its name. Later calls return "", and record nothing more.
  std::string End(const Session& session);

 private:
  uint64_t start_time_;
  int64_t origin_ = Now();
  std::mutex mutex_;
  std::string file_;  // Empty once it is written.
  std::vector<Event> events_;
};

// Writes a file whole or not at all.
void ReplaceFile(const std::filesystem::path& path, std::string_view contents);

}  // namespace tenon::drop_in
