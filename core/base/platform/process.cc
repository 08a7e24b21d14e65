#include "core/base/platform/process.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <fstream>
#include <string>
#include <thread>

#include "tenon/types.hpp"

namespace tenon::core {
namespace {

// A group without a limit has "max" or -1 for its quota.
int64_t Processors(std::istream& quota_file, std::istream& period_file) {
  int64_t quota = 0;
  int64_t period = 0;
  quota_file >> quota;
  period_file >> period;
  return quota > 0 && period > 0 ? (quota + period - 1) / period : INT_MAX;
}

// Every group from the top down to the process's own may set a limit.
int64_t CgroupLimit(const std::string& root) {
  int64_t limit = INT_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::");
    const bool has_cpu =
        line.find("cpu:") != std::string::npos || line.find("cpu,") != std::string::npos;
    if (!is_unified && !has_cpu) continue;
    const std::string path = line.substr(line.rfind(":/") + 1) + '/';
    for (size_t end = 0; (end = path.find('/', end)) != std::string::npos;) {
      const std::string folder =
          Text(root, "/sys/fs/cgroup", is_unified ? "" : "/cpu", path.substr(0, ++end), "cpu.");
      std::ifstream quota(folder + (is_unified ? "max" : "cfs_quota_us"));
      std::ifstream period(folder + "cfs_period_us");
      limit = std::min(limit, Processors(quota, is_unified ? quota : period));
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
