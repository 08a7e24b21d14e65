// A subgraph's cache of plans, keyed by input shapes.

#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "providers/dnnl/plan/plan.h"

namespace tenon::onednn {

// Keeps the most recently used plans. An evicted plan stays alive until the runs that use it end.
class PlanCache {
 public:
  using Key = std::vector<int64_t>;

  explicit PlanCache(size_t capacity) : capacity_(capacity) {}

  // Returns the cached plan, or the plan that `make()` builds. Each key has an optimistic plan,
  // which may make assumptions about the data, and a fallback plan, which may not. Only one thread
  // builds a plan at a time, but runs whose plans are cached do not wait for it.
  template <class Make>
  std::shared_ptr<const Plan> Get(const Key& key, bool may_assume, const Make& make) {
    const auto place = may_assume ? &Entry::optimistic : &Entry::fallback;
    const auto find = [&] {
      const std::scoped_lock lock(mutex_);
      return Use(key).*place;
    };
    if (std::shared_ptr<const Plan> plan = find()) return plan;
    const std::scoped_lock building(build_mutex_);
    if (std::shared_ptr<const Plan> plan = find()) return plan;
    std::shared_ptr<const Plan> plan = make();
    const std::scoped_lock lock(mutex_);
    Use(key).*place = plan;
    // Evict only after building, so that the new plan can share the oldest plan's reordered
    // weights.
    if (entries_.size() > capacity_) entries_.resize(capacity_);
    return plan;
  }

 private:
  struct Entry {
    Key key;
    std::shared_ptr<const Plan> optimistic{};
    std::shared_ptr<const Plan> fallback{};
  };

  // Finds or adds the key's entry, and moves it to the front. The caller must hold `mutex_`.
  Entry& Use(const Key& key) {
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found == entries_.end()) return entries_.emplace_front(Entry{key});
    entries_.splice(entries_.begin(), entries_, found);
    return *found;
  }

  size_t capacity_;
  std::mutex build_mutex_;
  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recently used entry comes first.
};

}  // namespace tenon::onednn
