// Replaces the program's malloc, operator new and mmap with ones that fail on request.

#pragma once

#include <cstdint>

namespace tenon {

struct FailingHeap {
  // Lets this many requests of the calling thread through, and then fails one, or all the others.
  static void Arm(int64_t successes, bool keeps_failing);
  // Whether any has failed.
  static bool Disarm();
  // Blocks and mappings, less those that were given back.
  static int64_t Balance();
};

}  // namespace tenon
