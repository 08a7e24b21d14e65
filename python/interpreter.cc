#include "python/interpreter.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <ctime>
#include <thread>

namespace tenon::python {
namespace {

using std::chrono::milliseconds;

// Checking for signals needs the GIL, which another busy thread gives up only after 5 ms. So a run
// checks only at this interval.
constexpr milliseconds kBetweenSignalChecks(100);

constinit std::atomic<bool> is_exiting = false;
constinit std::atomic<int> threads_without_gil = 0;

// Reads the coarse clock, which is several times as fast as steady_clock. The clock is read before
// every node, so a small model would be slowed by the difference.
milliseconds CoarseNow() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return milliseconds(now.tv_sec * 1000 + now.tv_nsec / 1'000'000);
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
  pthread_atfork(nullptr, nullptr, [] { threads_without_gil = 0; });
}

WithoutGil::WithoutGil() : next_check_(CoarseNow() + kBetweenSignalChecks) {
  ++threads_without_gil;
  state_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  --threads_without_gil;
  SleepIfExiting([&] { PyEval_RestoreThread(state_); });
}

bool WithoutGil::ShouldStop() {
  if (is_exiting.load(std::memory_order_relaxed)) return true;
  if (CoarseNow() < next_check_) return false;
  bool has_raised = false;
  if (IsMainThread()) {
    PyEval_RestoreThread(state_);
    has_raised = PyErr_CheckSignals() != 0;
    state_ = PyEval_SaveThread();
  }
  next_check_ = CoarseNow() + kBetweenSignalChecks;
  return has_raised;
}

nanobind::object CallPython(nanobind::handle function, const nanobind::tuple& arguments) {
  PyObject* result =
      SleepIfExiting([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

}  // namespace tenon::python
