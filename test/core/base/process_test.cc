#include "core/base/platform/process.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <thread>

namespace tenon::core {
namespace {

namespace fs = std::filesystem;

// On a system that has only these files of control groups.
int ProcessorsWith(const std::string& groups, std::map<std::string, std::string> files) {
  const fs::path root = fs::path(testing::TempDir()) / ("cgroups" + std::to_string(getpid()));
  files["../../../proc/self/cgroup"] = groups;
  for (const auto& [name, contents] : files) {
    const fs::path path = (root / "sys/fs/cgroup" / name).lexically_normal();
    fs::create_directories(path.parent_path());
    std::ofstream(path) << contents << '\n';
  }
  const int processors = UsableProcessors(root);
  fs::remove_all(root);
  return processors;
}

TEST(UsableProcessors, FollowTheAffinityMask) {
  std::jthread([] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(UsableProcessors(), 1);
  }).join();
}

TEST(UsableProcessors, FollowTheQuotaOfAnyEnclosingGroup) {
  const int all = ProcessorsWith("", {});
  EXPECT_EQ(ProcessorsWith("0::/", {{"cpu.max", "max 100000"}}), all);
  EXPECT_EQ(ProcessorsWith("0::/", {{"cpu.max", "100000 100000"}}), 1);
  EXPECT_EQ(ProcessorsWith("0::/", {{"cpu.max", "150000 100000"}}), std::min(all, 2));
  EXPECT_EQ(ProcessorsWith("0::/pod/app",
                           {{"pod/cpu.max", "50000 100000"}, {"pod/app/cpu.max", "max 100000"}}),
            1);
  EXPECT_EQ(ProcessorsWith("0::/pod", {{"other/cpu.max", "50000 100000"}}), all);
}

TEST(UsableProcessors, FollowTheQuotaOfVersion1) {
  const std::string groups = "5:cpuset:/\n4:cpu,cpuacct:/docker/1\n0::/";
  for (const std::string folder : {"cpu/", "cpu/docker/1/"}) {
    const auto with = [&](const char* quota) {
      return ProcessorsWith(
          groups, {{folder + "cpu.cfs_quota_us", quota}, {folder + "cpu.cfs_period_us", "100000"}});
    };
    EXPECT_EQ(with("100000"), 1);
    EXPECT_EQ(with("-1"), ProcessorsWith("", {}));
  }
}

}  // namespace
}  // namespace tenon::core
