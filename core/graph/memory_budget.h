// A session's limit on the memory of its tensors.

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tenon::core {

class MemoryBudget {
 public:
  // 0 for no limit.
  explicit MemoryBudget(size_t limit) : limit_(limit) {}

  size_t limit() const { return limit_; }

  // One load or one run. While it lives, the charges that its thread makes count against the
  // budget. What is still charged at its end, such as a run's results, counts no longer.
  class Scope {
   public:
    explicit Scope(MemoryBudget& budget);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    // Has what is charged now count for as long as the budget lives.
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

// Bytes that are about to be allocated. They are refunded when this is destroyed.
class Charge {
 public:
  // Throws TENON_OUT_OF_MEMORY if they do not fit.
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
