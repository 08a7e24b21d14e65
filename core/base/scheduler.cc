// A job has one seat for each thread that may work on it, and each seat owns a contiguous range of
// the job's indices. The caller takes seat 0, and offers the other seats to idle workers. A seat
// that finds no worker is vacant, until a worker comes from another job. The thread in a seat runs
// its own range first and then steals from the others, so a job ends even if no worker comes.

#include "core/base/scheduler.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "core/base/platform/process.h"

namespace tenon::core {
namespace {

// Long enough to bridge the serial nodes between two parallel ones, and the gap between runs.
constexpr std::chrono::microseconds kSpinTime{1000};

// Spins until `done()` is true. Returns false if that takes longer than kSpinTime.
template <class Done>
bool SpinUntil(const Done& done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 64; ++i) {
      if (done()) return true;
      PauseProcessor();
    }
    // With more threads than processors, the one that we wait for may need this processor.
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

struct Job;
struct Worker;

struct alignas(64) Seat {
  std::atomic<int64_t> next = 0;  // The first index of the range that no thread has taken.
  int64_t end = 0;
  Job* job = nullptr;
  Worker* offered_to = nullptr;
  bool is_vacant = false;  // Guarded by the pool's mutex.
};

struct Job {
  TenonTask task;
  void* user;
  Seat* seats;
  int seat_count;
  int vacancies = 0;  // Guarded by the pool's mutex.
  // The workers that have a seat or an offer of one. The job must live until this is zero.
  alignas(64) std::atomic<int> helpers = 0;
};

struct Worker {
  // Null while the worker is idle. Otherwise a seat that it has not accepted yet, or a mark.
  alignas(64) std::atomic<Seat*> offer = nullptr;
  std::atomic<int> is_asleep = 0;
  std::thread thread;
};

namespace {

// What Worker::offer holds while the worker has a seat, and once it should exit.
constinit Seat busy_mark;
constinit Seat quit_mark;

// Returns false if the worker is not idle.
bool Offer(Worker& worker, Seat* seat) {
  Seat* idle = nullptr;
  if (!worker.offer.compare_exchange_strong(idle, seat)) return false;
  if (worker.is_asleep != 0) {
    worker.is_asleep = 0;
    worker.is_asleep.notify_one();
  }
  return true;
}

}  // namespace

class Scheduler::Pool {
 public:
  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    for (Worker& worker : workers_) {
      while (!Offer(worker, &quit_mark)) std::this_thread::yield();
      worker.thread.join();
    }
  }

  // Whether a fork has copied the pool into this process, where its threads do not exist.
  bool is_inherited() const { return generation_ != ForkGeneration(); }

  // Lists the job and finds workers for it. If this throws, it has done neither. The pool may grow
  // to the caller's `threads` even for a job with fewer seats, since its tasks may start more jobs.
  void Start(Job& job, int threads) {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(&job);
    most_threads_ = std::max(most_threads_, threads);
    int seat = OfferToIdleWorkers(job, 1);
    while (seat < job.seat_count && SpawnWorker()) seat = OfferToIdleWorkers(job, seat);
    if (seat == job.seat_count) return;
    // A worker that became idle just now has either seen these vacancies, or gets an offer here.
    const int missing = job.seat_count - seat;
    vacancies_ += missing;
    for (seat = OfferToIdleWorkers(job, seat); seat < job.seat_count; ++seat) {
      job.seats[seat].is_vacant = true;
      ++job.vacancies;
    }
    vacancies_ -= missing - job.vacancies;
    ++shortages_;
  }

  // Runs the caller's part of a started job, and returns once all its tasks have ended.
  void Finish(Job& job) {
    RunTasks(job.seats[0], [] { return false; });
    {
      const std::scoped_lock lock(mutex_);
      std::erase(jobs_, &job);
      if (job.vacancies > 0) vacancies_ -= job.vacancies;
    }
    // No task is left for a worker that has not woken up yet, so its offer is withdrawn.
    for (int i = 1; i < job.seat_count && job.helpers != 0; ++i) {
      Seat* seat = &job.seats[i];
      Worker* worker = seat->offered_to;
      if (worker != nullptr && worker->offer.compare_exchange_strong(seat, nullptr)) --job.helpers;
    }
    if (SpinUntil([&] { return job.helpers == 0; })) return;
    ++sleeping_callers_;
    for (int seen = departures_; job.helpers != 0; seen = departures_) departures_.wait(seen);
    --sleeping_callers_;
  }

 private:
  // Offers the seats from `seat` on, and returns the first one that found no worker. Going through
  // the workers in order gives each the same seat in job after job, so that from one node to the
  // next it tends to find its rows in its own cache.
  int OfferToIdleWorkers(Job& job, int seat) {
    for (auto worker = workers_.begin(); worker != workers_.end() && seat < job.seat_count;
         ++worker) {
      if (worker->offer != nullptr) continue;
      ++job.helpers;
      if (Offer(*worker, &job.seats[seat])) {
        job.seats[seat++].offered_to = &*worker;
      } else {
        --job.helpers;
      }
    }
    return seat;
  }

  // Returns false if the pool is full, or the system refuses another thread.
  bool SpawnWorker() {
    if (std::ssize(workers_) + 1 >= most_threads_) return false;
    const size_t count = workers_.size();
    try {
      Worker& worker = workers_.emplace_back();
      worker.thread = std::thread([this, &worker] { Serve(worker); });
      return true;
    } catch (const std::exception&) {
      if (workers_.size() > count) workers_.pop_back();
      return false;
    }
  }

  // The main loop of a worker's thread.
  void Serve(Worker& worker) {
    while (true) {
      if (!SpinUntil([&] { return worker.offer != nullptr || vacancies_ > 0; })) {
        worker.is_asleep = 1;
        if (worker.offer == nullptr && vacancies_ == 0) worker.is_asleep.wait(1);
        worker.is_asleep = 0;
        continue;
      }
      Seat* seat = worker.offer;
      if (seat == &quit_mark) return;
      if (seat == nullptr) {
        seat = TakeVacancy(worker);
      } else if (!worker.offer.compare_exchange_strong(seat, &busy_mark)) {
        seat = nullptr;
      }
      while (seat != nullptr) seat = Work(worker, *seat);
    }
  }

  // Seats an idle worker in the job that has the fewest helpers. Returns null if no seat is vacant.
  Seat* TakeVacancy(Worker& worker) {
    const std::scoped_lock lock(mutex_);
    Job* job = NeediestJob();
    return job != nullptr && Offer(worker, &busy_mark) ? Join(*job) : nullptr;
  }

  // Runs tasks until the job has none left, and returns null. If another job turns out to need the
  // worker more, this stops between two tasks and returns a seat in that job.
  Seat* Work(Worker& worker, Seat& seat) {
    Job& job = *seat.job;
    Seat* next = nullptr;
    int seen = shortages_ - 1;
    RunTasks(seat, [&] {
      if (vacancies_.load(std::memory_order_relaxed) == 0 || shortages_ == seen) return false;
      seen = shortages_;
      next = MoveToNeedierJob(seat);
      return next != nullptr;
    });
    if (next == nullptr) {
      worker.offer = nullptr;  // This comes first, so that the caller's next job finds us idle.
      --job.helpers;
    }
    if (sleeping_callers_ != 0) {
      ++departures_;
      departures_.notify_all();
    }
    return next;
  }

  Seat* MoveToNeedierJob(Seat& seat) {
    const std::scoped_lock lock(mutex_);
    Job& job = *seat.job;
    Job* other = NeediestJob();
    if (other == nullptr || other->helpers + 1 >= job.helpers) return nullptr;
    if (std::ranges::count(jobs_, &job) != 0) {
      seat.is_vacant = true;
      ++job.vacancies;
      ++vacancies_;
    }
    --job.helpers;
    return Join(*other);
  }

  // Among the jobs with a vacant seat, the one with the fewest helpers. Needs the mutex.
  Job* NeediestJob() const {
    Job* neediest = nullptr;
    for (Job* job : jobs_) {
      if (job->vacancies == 0) continue;
      if (neediest == nullptr || job->helpers < neediest->helpers) neediest = job;
    }
    return neediest;
  }

  // Takes a vacant seat. Needs the mutex.
  Seat* Join(Job& job) {
    Seat* seat = std::ranges::find(job.seats, job.seats + job.seat_count, true, &Seat::is_vacant);
    seat->is_vacant = false;
    --job.vacancies;
    --vacancies_;
    ++job.helpers;
    return seat;
  }

  // Runs the seat's own range and then what is left of the others, or stops once `leaves()` is
  // true.
  template <class Leaves>
  static void RunTasks(const Seat& seat, const Leaves& leaves) {
    const Job& job = *seat.job;
    const auto number = static_cast<int>(&seat - job.seats);
    for (int offset = 0; offset < job.seat_count; ++offset) {
      Seat& range = job.seats[(number + offset) % job.seat_count];
      for (int64_t index = 0;
           (index = range.next.fetch_add(1, std::memory_order_relaxed)) < range.end;) {
        job.task(job.user, index, number);
        if (leaves()) return;
      }
    }
  }

  // Idle workers poll these, and they change only while there are too few workers.
  std::atomic<int> vacancies_ = 0;  // The vacant seats of all jobs.
  std::atomic<int> shortages_ = 0;  // Counts the jobs that started with vacant seats.

  // A caller that has waited long for its helpers sleeps until one of them leaves a job.
  std::atomic<int> sleeping_callers_ = 0;
  std::atomic<int> departures_ = 0;

  const uint32_t generation_ = ForkGeneration();
  alignas(64) std::mutex mutex_;
  int most_threads_ = UsableProcessors();  // The limit on the workers, plus one for a caller.
  std::deque<Worker> workers_;
  std::vector<Job*> jobs_;
};

// An inherited pool has no threads to join, and its mutex may be locked, so it is abandoned.
Scheduler::~Scheduler() {
  const Pool* pool = pool_.load();
  if (pool != nullptr && !pool->is_inherited()) delete pool;
}

Scheduler::Pool& Scheduler::CurrentPool() {
  Pool* pool = pool_.load(std::memory_order_acquire);
  if (pool != nullptr && !pool->is_inherited()) return *pool;
  auto fresh = std::make_unique<Pool>();
  return pool_.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
}

void Scheduler::ParallelFor(int threads, int64_t count, TenonTask task, void* user) noexcept {
  const auto seats = static_cast<int>(std::min<int64_t>(threads, count));
  if (seats > 1) {
    try {
      constexpr int kFewSeats = 4;
      Seat few[kFewSeats];
      std::vector<Seat> many(seats > kFewSeats ? seats : 0);
      Job job = {task, user, many.empty() ? few : many.data(), seats};
      for (int i = 0; i < seats; ++i) {
        job.seats[i].next.store(count * i / seats, std::memory_order_relaxed);
        job.seats[i].end = count * (i + 1) / seats;
        job.seats[i].job = &job;
      }
      Pool& pool = CurrentPool();
      pool.Start(job, threads);
      return pool.Finish(job);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
      // No task has run yet, so the caller can still do them all.
    }
  }
  for (int64_t index = 0; index < count; ++index) task(user, index, 0);
}

}  // namespace tenon::core
