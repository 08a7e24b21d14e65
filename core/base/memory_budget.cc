#include "core/base/memory_budget.h"

#include <utility>

#include "tenon/types.hpp"

namespace tenon::core {
namespace {

// The bits of the largest size. That is more than any tensor has, and far from overflowing when it
// is rounded up or added to.
constexpr int kMostBits = sizeof(size_t) == 8 ? 56 : 31;

// A charge knows its scope only by number, so it may outlive it and move to any thread.
constinit thread_local MemoryBudget::Scope* current = nullptr;
constinit std::atomic<uint64_t> scope_count = 0;

}  // namespace

MemoryBudget::Scope::Scope(MemoryBudget& budget)
    : budget_(budget), outer_(std::exchange(current, this)) {
  if (budget.limit_ != 0) id_ = ++scope_count;
}

MemoryBudget::Scope::~Scope() {
  if (held_ != 0) budget_.used_ -= held_;
  current = outer_;
}

Charge::Charge(Charge&& other) noexcept
    : scope_(std::exchange(other.scope_, 0)), bytes_(other.bytes_) {}

Charge::~Charge() {
  if (scope_ == 0 || current == nullptr || current->id_ != scope_) return;
  current->held_ -= bytes_;
  current->budget_.used_ -= bytes_;
}

bool Charge::IsCounted() { return current != nullptr && current->id_ != 0; }

void Charge::Add(size_t bytes) {
  if (bytes >= size_t{1} << kMostBits) {
    Fail(TENON_OUT_OF_MEMORY, "out of memory for more than 2^", kMostBits, " bytes");
  }
  if (!IsCounted()) return;
  MemoryBudget& budget = current->budget_;
  size_t used = budget.used_;
  do {
    if (bytes > budget.limit_ - used) {
      Fail(TENON_OUT_OF_MEMORY, bytes, " bytes on top of ", used,
           " are past the session's memory limit of ", budget.limit_);
    }
  } while (!budget.used_.compare_exchange_weak(used, used + bytes));
  current->held_ += bytes;
  scope_ = current->id_;
  bytes_ += bytes;
}

}  // namespace tenon::core
