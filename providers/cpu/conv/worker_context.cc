#include "providers/cpu/conv/worker_context.h"

#include "providers/cpu/settings.h"

namespace tenon::cpu {

WorkerContext::WorkerContext(const Context& parent, std::mutex& mutex)
    : TenonCall{.size = sizeof(TenonCall), .threads = 1, .provider = &parent.provider<Settings>()},
      parent_(parent),
      mutex_(mutex) {
  static constexpr TenonHost kHost = {
      .size = sizeof(TenonHost),
      .parallel_for =
          [](const TenonCall*, int64_t count, TenonTask task, void* user) {
            for (int64_t index = 0; index < count; ++index) task(user, index, 0);
          },
      .scratch = Scratch};
  host = &kHost;
}

void* WorkerContext::Scratch(const TenonCall* call, size_t bytes) {
  constexpr size_t kAlignment = 64;
  const auto& self = *static_cast<const WorkerContext*>(call);
  bytes = (bytes / kAlignment + 1) * kAlignment;
  if (self.used_ + bytes > self.size_) {
    const std::scoped_lock lock(self.mutex_);
    self.size_ = 2 * (self.used_ + bytes);
    self.block_ = self.parent_.Scratch<std::byte>(static_cast<int64_t>(self.size_));
    self.used_ = 0;
  }
  self.used_ += bytes;
  return self.block_ + self.used_ - bytes;
}

}  // namespace tenon::cpu
