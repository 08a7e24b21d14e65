// Living with the interpreter: its lock (the GIL), its signals and its exit.

#pragma once

#include <nanobind/nanobind.h>

#include <chrono>

namespace tenon::python {

// Has the interpreter, as its last step, stop the runs of daemon threads and wait for them. The
// process would otherwise destroy the providers' libraries under their kernels.
void StopRunsAtExit();

// Lets other Python threads run while it lives.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

  // Whether the interpreter is exiting, or a signal's handler has raised an exception, such as
  // KeyboardInterrupt. That exception stays set. This is cheap enough to ask before every node.
  bool ShouldStop();

 private:
  std::chrono::milliseconds next_check_;
  PyThreadState* state_;
};

// Calls a function that is written in Python, during which this thread may lose the GIL.
nanobind::object CallPython(nanobind::handle function, const nanobind::tuple& arguments);

}  // namespace tenon::python
