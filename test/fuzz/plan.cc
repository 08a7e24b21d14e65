// Any bytes after a plan's signature and a right checksum are refused with an Error, or are a plan
// that has all the data that it refers to.

#include <cstdlib>
#include <cstring>
#include <vector>

#include "core/plan/plan_file.h"

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  namespace core = tenon::core;
  constexpr size_t kChecksumEnd = 16;
  std::vector<std::byte> bytes(data, data + size);
  if (size >= kChecksumEnd) {
    const uint64_t checksum = core::Checksum(std::span(bytes).subspan(kChecksumEnd));
    std::memcpy(&bytes[kChecksumEnd - sizeof(checksum)], &checksum, sizeof(checksum));
  }
  try {
    core::Plan plan = core::PlanFile(bytes, nullptr).ReadPlan();
    for (core::PlannedValue& value : plan.values) {
      if (value.tensor.data() != nullptr) value.tensor.CopyToHeap();
    }
    for (core::PreparedEntry& entry : plan.prepared) entry.bytes.CopyToHeap();
  } catch (const tenon::Error& error) {
    if (error.code() == TENON_INTERNAL_ERROR) std::abort();
  }
  return 0;
}
