#include "core/base/platform/process.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include "tenon/types.hpp"

namespace tenon::core {
namespace {

// Returns the start of a file of /proc or /sys, or nothing if there is no such file.
std::string ReadSystemFile(const std::string& path) {
  std::string text(4096, '\0');
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return "";
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  return text;
}

// The text is "QUOTA PERIOD". A group without a limit has "max" or -1 for its quota.
int64_t Processors(const std::string& text) {
  char* rest = nullptr;
  const int64_t quota = std::strtoll(text.c_str(), &rest, 10);
  const int64_t period = std::strtoll(rest, nullptr, 10);
  return quota > 0 && period > 0 ? (quota + period - 1) / period : INT_MAX;
}

// Every group from the top down to the process's own may set a limit.
int64_t CgroupLimit(const std::string& root) {
  int64_t limit = INT_MAX;
  const std::string groups = ReadSystemFile(Text(root, "/proc/self/cgroup"));
  for (std::string_view rest = groups; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    const bool is_unified = line.starts_with("0::");
    const bool has_cpu =
        line.find("cpu:") != std::string::npos || line.find("cpu,") != std::string::npos;
    if (!is_unified && !has_cpu) continue;
    const std::string path = Text(line.substr(line.rfind(":/") + 1), "/");
    for (size_t end = 0; (end = path.find('/', end)) != std::string::npos;) {
      const std::string_view group(path.data(), ++end);
      const auto read = [&](const char* name) {
        return ReadSystemFile(Text(root, "/sys/fs/cgroup", is_unified ? "" : "/cpu", group, name));
      };
      limit = std::min(limit, Processors(is_unified ? read("cpu.max")
                                                    : Text(read("cpu.cfs_quota_us"), " ",
                                                           read("cpu.cfs_period_us"))));
    }
  }
  return limit;
}

}  // namespace

int UsableProcessors(const std::string& root) {
  cpu_set_t mask;
  const int64_t allowed = sched_getaffinity(0, sizeof(mask), &mask) == 0
                              ? CPU_COUNT(&mask)
                              : std::thread::hardware_concurrency();
  return static_cast<int>(std::max<int64_t>(1, std::min(allowed, CgroupLimit(root))));
}

uint32_t ForkGeneration() {
  static std::atomic<uint32_t> generation = 0;
  [[maybe_unused]] static const int kHooked =
      pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

}  // namespace tenon::core
