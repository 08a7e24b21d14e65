#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "providers/dnnl/plan/plan.h"

namespace tenon::onednn {

// The plans that were used last. One that is dropped lives on until the runs that have it end.
class PlanCache {
 public:
  using Key = std::vector<int64_t>;

  explicit PlanCache(size_t capacity) : capacity_(capacity) {}

  // Calls `make` for one key at a time, while runs that find their plan go ahead.
  template <class Make>
  std::shared_ptr<const Plan> Get(const Key& key, const Make& make) {
    if (std::shared_ptr<const Plan> plan = Find(key)) return plan;
    const std::scoped_lock making(making_);
    if (std::shared_ptr<const Plan> plan = Find(key)) return plan;
    std::shared_ptr<const Plan> plan = make();
    const std::scoped_lock lock(mutex_);
    entries_.emplace_front(key, plan);
    if (entries_.size() > capacity_) entries_.pop_back();
    return plan;
  }

 private:
  using Entry = std::pair<Key, std::shared_ptr<const Plan>>;

  std::shared_ptr<const Plan> Find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return found->second;
  }

  size_t capacity_;
  std::mutex making_;
  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recent first.
};

}  // namespace tenon::onednn
