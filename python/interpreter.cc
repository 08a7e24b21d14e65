#include "python/interpreter.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <ctime>
#include <thread>
#include <utility>

namespace tenon::python {
namespace {

using std::chrono::milliseconds;

// Checking for signals needs the GIL, which another busy thread gives up only after 5 ms. So a run
// checks only at this interval.
constexpr milliseconds kBetweenSignalChecks(100);

constinit std::atomic<bool> is_exiting = false;
constinit std::atomic<int> threads_without_gil = 0;
constinit thread_local bool is_counted = false;  // Whether this thread is one of them.

// Reads the coarse clock, which is several times as fast as steady_clock. The clock is read before
// every node, so a small model would be slowed by the difference.
milliseconds CoarseNow() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return milliseconds(now.tv_sec * 1000 + now.tv_nsec / 1'000'000);
}

// Returns whether the thread was counted before.
bool SetCounted(bool counted) {
  if (counted != is_counted) threads_without_gil += counted ? 1 : -1;
  return std::exchange(is_counted, counted);
}

// Python runs signal handlers only on the main thread.
bool IsMainThread() { return syscall(SYS_gettid) == getpid(); }

// Before version 3.14, an exiting interpreter ends a thread that asks for the GIL by unwinding its
// stack, which aborts the process at the first noexcept function. Here the thread sleeps instead
// until the process ends. `call` must throw nothing of its own.
template <class Call>
auto SleepIfExiting(const Call& call) {
  try {
    return call();
  } catch (...) {
    while (true) pause();
  }
}

}  // namespace

void StopRunsAtExit() {
  Py_AtExit([] {
    is_exiting = true;
    while (threads_without_gil > 0) std::this_thread::sleep_for(milliseconds(1));
  });
  pthread_atfork(nullptr, nullptr, [] { threads_without_gil = is_counted ? 1 : 0; });
}

WithoutGil::WithoutGil() : next_check_(CoarseNow() + kBetweenSignalChecks) {
  SetCounted(true);
  state_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  SetCounted(false);
  SleepIfExiting([&] { PyEval_RestoreThread(state_); });
}

bool WithoutGil::ShouldStop() {
  if (is_exiting.load(std::memory_order_relaxed)) return true;
  if (CoarseNow() < next_check_) return false;
  bool has_raised = false;
  if (IsMainThread()) {
    PyEval_RestoreThread(state_);
    has_raised = PyErr_CheckSignals() != 0;
    SetCounted(true);  // The handler may have run a session of its own.
    state_ = PyEval_SaveThread();
  }
  next_check_ = CoarseNow() + kBetweenSignalChecks;
  return has_raised;
}

// An exiting interpreter never gives the GIL back, so it must not wait for a thread that wants it.
WithGil::WithGil() : was_counted_(SetCounted(false)), state_(SleepIfExiting(PyGILState_Ensure)) {}

WithGil::~WithGil() {
  SetCounted(was_counted_);
  PyGILState_Release(state_);
}

void AnnounceForks() {
  static constexpr auto kResume = [](void (*announce)()) {
    if (!is_counted) return;
    announce();
    PyGILState_Release(PyGILState_UNLOCKED);
  };
  const auto prepare = [] {
    if (!is_counted) return;
    PyGILState_Ensure();
    PyOS_BeforeFork();
  };
  pthread_atfork(
      prepare, [] { kResume(PyOS_AfterFork_Parent); }, [] { kResume(PyOS_AfterFork_Child); });
}

nanobind::object CallPython(nanobind::handle function, const nanobind::tuple& arguments) {
  PyObject* result =
      SleepIfExiting([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

}  // namespace tenon::python
