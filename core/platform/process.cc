#include "core/platform/process.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

namespace tenon::core {
namespace {

namespace fs = std::filesystem;

// A group without a limit has "max" or -1 for its quota.
int64_t Processors(std::istream& quota_file, std::istream& period_file) {
  int64_t quota = 0;
  int64_t period = 0;
  quota_file >> quota;
  period_file >> period;
  return quota > 0 && period > 0 ? (quota + period - 1) / period : INT_MAX;
}

int64_t CgroupLimit() {
  std::ifstream quota_v1("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream period_v1("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  int64_t limit = Processors(quota_v1, period_v1);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    // In version 2, every group from the root down may set a limit.
    fs::path folder = "/sys/fs/cgroup";
    for (const fs::path& part : fs::path("./" + line.substr(4))) {
      folder /= part;
      std::ifstream both(folder / "cpu.max");
      limit = std::min(limit, Processors(both, both));
    }
  }
  return limit;
}

}  // namespace

int UsableProcessors() {
  cpu_set_t mask;
  const int64_t allowed = sched_getaffinity(0, sizeof(mask), &mask) == 0
                              ? CPU_COUNT(&mask)
                              : std::thread::hardware_concurrency();
  return static_cast<int>(std::max<int64_t>(1, std::min(allowed, CgroupLimit())));
}

uint32_t ForkGeneration() {
  static std::atomic<uint32_t> generation = 0;
  [[maybe_unused]] static const int kHooked =
      pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

}  // namespace tenon::core
