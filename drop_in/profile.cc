#include "drop_in/profile.h"

#include <array>
#include <atomic>
#include <chrono>
#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>

#include "drop_in/system.h"

namespace tenon::drop_in {

Profile::Profile(const std::string& prefix)
    : start_time_(
          std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count()) {
  const auto seconds = static_cast<std::time_t>(start_time_ / 1'000'000'000);
  const std::tm local = LocalTime(seconds);
  std::array<char, 32> date;
  std::strftime(date.data(), date.size(), "%Y-%m-%d_%H-%M-%S", &local);
  file_ = Text(prefix, "_", date.data(), "_", start_time_ / 1000 % 1'000'000, ".json");
}

int64_t Profile::Now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Profile::Add(std::vector<Event> events) {
  constinit static std::atomic<uint32_t> threads = 0;
  thread_local const uint32_t thread = ++threads;
  for (Event& event : events) event.thread = thread;
  const std::scoped_lock lock(mutex_);
  if (file_.empty() || events_.size() >= kMostEvents) return;
  events_.insert(events_.end(), events.begin(), events.end());
}

std::string Profile::End(const Session& session) {
  const std::scoped_lock lock(mutex_);
  if (file_.empty()) return "";
  std::string text;
  for (const auto& [index, start, end, thread] : events_) {
    nlohmann::json event = {{"cat", "Session"},
                            {"name", "model_run"},
                            {"ph", "X"},
                            {"pid", 0},
                            {"tid", thread},
                            {"ts", static_cast<double>(start - origin_) / 1e3},
                            {"dur", static_cast<double>(end - start) / 1e3}};
    if (index != kWholeRun) {
      const TenonStep& step = *TenonSessionStep(session.get(), index);
      event["cat"] = "Node";
      event["name"] = Text(step.name, "_kernel_time");
      event["args"] = {{"op_name", step.op},
                       {"provider", *step.provider != '\0' ? step.provider : "host"},
                       {"node_index", Text(index)}};
    }
    text += text.empty() ? "" : ",\n";
    text += event.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  ReplaceFile(PathOf(file_), "[\n" + text + "\n]\n");
  events_ = {};
  return std::exchange(file_, "");
}

void ReplaceFile(const std::filesystem::path& path, std::string_view contents) {
  const std::filesystem::path partial = PathOf(Text(Utf8(path), ".", Profile::Now(), ".partial"));
  std::ofstream file(partial, std::ios::binary);
  file << contents;
  file.close();
  std::error_code error(file ? 0 : errno, std::generic_category());
  if (file) std::filesystem::rename(partial, path, error);
  if (file && !error) return;
  const std::string cause = error.message();
  std::filesystem::remove(partial, error);
  Fail(TENON_FILE_ERROR, Utf8(path), ": cannot write the file: ", cause);
}

}  // namespace tenon::drop_in
