#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "providers/dnnl/plan/plan.h"

namespace tenon::onednn {

// The plans that were used last. One that is dropped lives on until the runs that have it end.
class PlanCache {
 public:
  using Key = std::vector<int64_t>;

  explicit PlanCache(size_t capacity) : capacity_(capacity) {}

  // A key has two plans: one that may assume, and one that may not. Calls `make` for one plan at a
  // time, while runs that find theirs go ahead.
  template <class Make>
  std::shared_ptr<const Plan> Get(const Key& key, bool may_assume, const Make& make) {
    const auto place = may_assume ? &Entry::assuming : &Entry::careful;
    const auto find = [&] {
      const std::scoped_lock lock(mutex_);
      return Use(key).*place;
    };
    if (std::shared_ptr<const Plan> plan = find()) return plan;
    const std::scoped_lock making(making_);
    if (std::shared_ptr<const Plan> plan = find()) return plan;
    std::shared_ptr<const Plan> plan = make();
    const std::scoped_lock lock(mutex_);
    Use(key).*place = plan;
    // Only now, so that the new plan could share the reordered weights of the oldest.
    if (entries_.size() > capacity_) entries_.resize(capacity_);
    return plan;
  }

 private:
  struct Entry {
    Key key;
    std::shared_ptr<const Plan> assuming{};
    std::shared_ptr<const Plan> careful{};
  };

  // Finds or adds the key's entry, and moves it to the front. It needs `mutex_`.
  Entry& Use(const Key& key) {
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found == entries_.end()) return entries_.emplace_front(Entry{key});
    entries_.splice(entries_.begin(), entries_, found);
    return *found;
  }

  size_t capacity_;
  std::mutex making_;
  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recent first.
};

}  // namespace tenon::onednn
