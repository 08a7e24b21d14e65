#include "core/runtime/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <exception>
#include <new>
#include <thread>

#include "core/platform/process.h"

namespace tenon::core {
namespace {

// Long enough to bridge the serial nodes between two parallel ones, and the gap between runs.
constexpr std::chrono::microseconds kSpinTime{1000};

// False if `done` did not come true in the spinning time.
template <class Done>
bool Spin(const Done& done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 64; ++i) {
      if (done()) return true;
      Relax();
    }
    // With more threads than processors, the one that we wait for may need this processor.
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

// The workers of one process. Member 0 stands for the calling thread.
class ThreadPool::Crew {
 public:
  Crew() = default;
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() {
    for (Member& member : members_) {
      if (!member.thread.joinable()) continue;
      Signal(member, kQuit);
      member.thread.join();
    }
  }

  bool is_inherited() const { return generation_ != ForkGeneration(); }

  bool TryRun(int threads, int64_t count, TenonTask task, void* user) {
    if (busy_.test_and_set(std::memory_order_acquire)) return false;
    size_ = Hire(threads);
    task_ = task;
    user_ = user;
    // Each thread starts on a contiguous share, so from one node to the next it tends to find its
    // rows in its own cache.
    for (int i = 0; i < size_; ++i) {
      members_[i].next.store(count * i / size_, std::memory_order_relaxed);
      members_[i].end = count * (i + 1) / size_;
    }
    for (int i = 1; i < size_; ++i) Signal(members_[i], kOffered);
    if (size_ > 0) Work(0);
    for (int i = 1; i < size_; ++i) Dismiss(members_[i]);
    const bool ran = size_ > 0;
    busy_.clear(std::memory_order_release);
    return ran;
  }

 private:
  enum State : int { kIdle, kOffered, kWorking, kQuit };

  struct Member {
    alignas(64) std::atomic<int> state = kIdle;
    alignas(64) std::atomic<int64_t> next = 0;
    int64_t end = 0;
    std::thread thread;
  };

  // Returns how many threads there are, which is fewer if the system refuses more.
  int Hire(int threads) {
    try {
      for (; hired_ < threads; ++hired_) {
        if (std::ssize(members_) == hired_) members_.emplace_back();
        Member& member = members_.back();
        if (hired_ > 0) {
          member.thread = std::thread([this, &member, id = hired_] { Serve(member, id); });
        }
      }
    } catch (const std::exception&) {
      return hired_;
    }
    return threads;
  }

  static void Signal(Member& member, State state) {
    member.state.store(state);
    member.state.notify_one();
  }

  // Withdraws the offer from a worker that has not woken yet, or waits for its last task.
  static void Dismiss(Member& member) {
    int expected = kOffered;
    if (member.state.compare_exchange_strong(expected, kIdle)) return;
    if (!Spin([&] { return member.state.load() == kIdle; })) member.state.wait(kWorking);
  }

  void Serve(Member& member, int id) {
    while (true) {
      if (!Spin([&] { return member.state.load() != kIdle; })) member.state.wait(kIdle);
      int state = kOffered;
      if (member.state.compare_exchange_strong(state, kWorking)) {
        Work(id);
        Signal(member, kIdle);
      } else if (state == kQuit) {
        return;
      }
    }
  }

  // Finishes this thread's share, then helps with the others'.
  void Work(int id) {
    for (int offset = 0; offset < size_; ++offset) {
      Member& share = members_[(id + offset) % size_];
      for (int64_t index = 0;
           (index = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;) {
        task_(user_, index, id);
      }
    }
  }

  const uint32_t generation_ = ForkGeneration();
  std::atomic_flag busy_;
  std::deque<Member> members_;
  int hired_ = 0;
  int size_ = 0;
  TenonTask task_ = nullptr;
  void* user_ = nullptr;
};

// After a fork, the parent's crew has no threads to join, so it is abandoned.
ThreadPool::~ThreadPool() {
  const Crew* crew = crew_.load();
  if (crew != nullptr && !crew->is_inherited()) delete crew;
}

ThreadPool::Crew* ThreadPool::CurrentCrew() {
  Crew* crew = crew_.load(std::memory_order_acquire);
  if (crew != nullptr && !crew->is_inherited()) return crew;
  try {
    Crew* fresh = new Crew;
    if (crew_.compare_exchange_strong(crew, fresh)) return fresh;
    delete fresh;
    return crew;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void ThreadPool::ParallelFor(int threads, int64_t count, TenonTask task, void* user) noexcept {
  threads = static_cast<int>(std::min<int64_t>(threads, count));
  Crew* crew = threads > 1 ? CurrentCrew() : nullptr;
  if (crew != nullptr && crew->TryRun(threads, count, task, user)) return;
  for (int64_t index = 0; index < count; ++index) task(user, index, 0);
}

}  // namespace tenon::core
