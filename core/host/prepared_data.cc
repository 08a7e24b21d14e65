#include "core/host/prepared_data.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/memory_budget.h"
#include "core/base/platform/pages.h"

namespace tenon::core {

PreparedData::~PreparedData() {
  if (others_ == nullptr) return;
  const std::scoped_lock lock(others_->mutex);
  std::erase(others_->all, this);
  if (others_->all.empty()) others_->all = std::vector<const PreparedData*>();
}

Storage PreparedData::Carve(size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
  // Separate blocks let the sanitizer see an overrun.
  Storage separate = AllocateHeap(bytes);
  std::memset(separate.data, 0, bytes);
  return separate;
#endif
  // A new region doubles the total, within these bounds.
  constexpr size_t kLeastGrowth = size_t{256} << 10;
  constexpr size_t kMostGrowth = size_t{256} << 20;
  const auto round_up = [](size_t size, size_t unit) { return (size + unit - 1) / unit * unit; };
  Charge charge(bytes);
  const size_t size = round_up(std::max<size_t>(bytes, 1), kAlignment);
  if (size > region_size_ - used_) {
    const size_t wanted = std::max(size, std::clamp(total_, kLeastGrowth, kMostGrowth));
    const size_t rounded = round_up(wanted, wanted < kHugePage ? kLeastGrowth : kHugePage);
    region_ = AllocatePages(rounded);
    total_ += region_size_ = rounded;
    used_ = used_before_ = 0;
  }
  void* block = static_cast<std::byte*>(region_.get()) + std::exchange(used_, used_ + size);
  return {block, {block, [region = region_, charge = std::move(charge)](void*) {}}, Memory::kHeap};
}

const Tensor* PreparedData::Find(const std::string& name) const {
  const auto found = entries_.find(name);
  return found != entries_.end() ? &found->second : nullptr;
}

void* PreparedData::Add(const std::string& name, size_t bytes) {
  Tensor entry(kUint8, Dims{static_cast<int64_t>(std::min<uint64_t>(bytes, INT64_MAX))});
  entry.Attach(Carve(bytes));
  recent_.push_back(name);
  return (entries_[name] = std::move(entry)).data();
}

void PreparedData::AddCopy(const std::string& name, const void* data, size_t bytes) {
  if (Tensor twin = FindTwin(name, data, bytes); twin.has_rank()) {
    entries_[name] = std::move(twin);
  } else {
    std::copy_n(static_cast<const std::byte*>(data), bytes,
                static_cast<std::byte*>(Add(name, bytes)));
  }
}

void PreparedData::Share(const std::string& name, Tensor& constant) {
  if (const Tensor twin = FindTwin(name, constant.data(), constant.bytes()); twin.has_rank()) {
    constant.Attach(twin.storage());
  } else if (constant.memory() != Memory::kHeap) {
    constant.CopyToHeap();
  }
  Adopt(name, constant);
}

void* PreparedData::Allocate(size_t bytes) { return unnamed_.emplace_back(Carve(bytes)).data; }

void PreparedData::StartKernel() {
  recent_.clear();
  unnamed_before_ = unnamed_.size();
  used_before_ = used_;
}

Tensor PreparedData::FindTwin(const std::string& name, const void* data, size_t bytes) const {
  if (others_ == nullptr) return Tensor();
  const std::scoped_lock lock(others_->mutex);
  for (const PreparedData* other : others_->all) {
    const Tensor* twin = other->Find(name);
    // A lent plan's memory may go with its session.
    if (twin != nullptr && twin->memory() == Memory::kHeap && twin->bytes() == bytes &&
        (bytes == 0 || std::memcmp(twin->data(), data, bytes) == 0)) {
      return *twin;
    }
  }
  return Tensor();
}

bool PreparedData::HasTwinsOfRecent() {
  twins_.clear();
  for (const std::string& name : recent_) {
    const Tensor& own = entries_[name];
    if (!twins_.emplace_back(FindTwin(name, own.data(), own.bytes())).has_rank()) return false;
  }
  return !twins_.empty();
}

void PreparedData::ShareRecent() {
  for (size_t i = 0; i < twins_.size(); ++i) entries_[recent_[i]] = std::move(twins_[i]);
  unnamed_.resize(unnamed_before_);
  // The next kernel gets the same memory, which must hold zeros again.
  std::byte* const start = static_cast<std::byte*>(region_.get()) + used_before_;
  ClearPages(start, std::exchange(used_, used_before_) - used_before_);
  recent_.clear();
}

void PreparedData::Publish() {
  twins_.clear();
  region_.reset();  // Its blocks keep it alive, if it has any.
  if (others_ == nullptr) return;
  const std::scoped_lock lock(others_->mutex);
  others_->all.push_back(this);
}

}  // namespace tenon::core
