// Cooperation with the Python interpreter: releasing and taking its lock (the GIL), handling
// signals during a run, and stopping runs when it exits.

#pragma once

#include <nanobind/nanobind.h>

#include <chrono>

namespace tenon::python {

// Registers an exit handler that stops the runs of daemon threads and waits for them. Without it,
// the exiting process would destroy the providers' libraries while their kernels still run.
void StopRunsAtExit();

// Releases the GIL for the lifetime of the object, so that other Python threads can run.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

  // Returns true if the interpreter is exiting, or if a signal handler has raised an exception such
  // as KeyboardInterrupt. That exception stays set for the caller to propagate. This is cheap
  // enough to call before every node.
  bool ShouldStop();

 private:
  std::chrono::milliseconds next_check_;
  PyThreadState* state_;
};

// Takes the GIL for the lifetime of the object, in a callback from Tenon.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

 private:
  bool was_counted_;
  PyGILState_STATE state_;
};

// From now on, a fork inside WithoutGil tells the interpreter, as os.fork does. So the child can
// call Python. This may be called only once.
void AnnounceForks();

// Calls a function that is written in Python. The interpreter may take the GIL from this thread
// during the call, and this wrapper keeps that safe while the interpreter exits.
nanobind::object CallPython(nanobind::handle function, const nanobind::tuple& arguments);

}  // namespace tenon::python
