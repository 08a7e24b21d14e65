// A session's limit on the memory of its tensors.

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tenon::core {

class MemoryBudget {
 public:
  // `limit` is in bytes, and 0 means that there is no limit.
  explicit MemoryBudget(size_t limit) : limit_(limit) {}

  size_t limit() const { return limit_; }

  // Spans one load or one run. While a scope lives, every Charge that its thread makes counts
  // against the budget. Memory that outlives the scope, such as a run's results, stops counting.
  class Scope {
   public:
    explicit Scope(MemoryBudget& budget);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    // Makes the present charges, such as those of the weights, count after the scope has ended.
    void Keep() { held_ = 0; }

   private:
    friend class Charge;

    MemoryBudget& budget_;
    Scope* outer_;
    uint64_t id_ = 0;  // 0 without a limit.
    size_t held_ = 0;
  };

 private:
  friend class Charge;

  const size_t limit_;
  std::atomic<size_t> used_ = 0;
};

// Counts bytes that are about to be allocated against the budget of the current thread's scope. The
// destructor refunds them.
class Charge {
 public:
  // Throws TENON_OUT_OF_MEMORY if the bytes would exceed the limit.
  explicit Charge(size_t bytes = 0) { Add(bytes); }
  Charge(Charge&& other) noexcept;
  ~Charge();

  void Add(size_t bytes);

  // Whether this thread is under a limit.
  static bool IsCounted();

 private:
  uint64_t scope_ = 0;
  size_t bytes_ = 0;
};

}  // namespace tenon::core
