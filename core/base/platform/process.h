#pragma once

#include <cstdint>
#include <string>

namespace tenon::core {

// How many processors this process may keep busy, by its affinity mask and its cgroup's quota.
// `root` is where /proc and /sys are found.
int UsableProcessors(const std::string& root = "");

// Changes in the child of each fork, where the parent's threads do not exist.
uint32_t ForkGeneration();

// Tells the processor that this thread is spinning, so that its sibling hardware thread runs
// faster.
inline void PauseProcessor() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace tenon::core
