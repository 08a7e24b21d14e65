// Providers whose kernels are Python functions. This is the table that Tenon calls, and
// tenon/_kernels.py has the other half.

#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string>
#include <utility>

#include "tenon/types.hpp"

namespace tenon::python {

// Adds the class Table to the module.
void DefineTable(nanobind::module_& module);

// An error that an exception in an operator has led to.
struct CausedError : Error {
  CausedError(const Error& error, nanobind::object its_cause)
      : Error(error), cause(std::move(its_cause)) {}

  nanobind::object cause;
};

// Only text can pass through Tenon. So while this object exists, it keeps the first exception that
// an operator raises on this thread. All its methods need the GIL.
class CauseKeeper {
 public:
  CauseKeeper();
  CauseKeeper(const CauseKeeper&) = delete;
  CauseKeeper& operator=(const CauseKeeper&) = delete;
  ~CauseKeeper();

  // Gives an exception to the thread's innermost keeper, and returns the message for Tenon.
  static std::string Keep(const nanobind::python_error& exception);

  // Does nothing unless an exception was kept. One such as KeyboardInterrupt is raised as it is,
  // and any other as the cause of Tenon's `error`. There is none if Tenon took it for a refusal.
  void ThrowIfKept(const Error* error) const;

 private:
  CauseKeeper* outer_;
  std::optional<nanobind::python_error> kept_;
};

// Returns the result of `work`, which calls Tenon, unless an operator raises an exception
// meanwhile.
template <class Work>
auto WithCause(const Work& work) {
  CauseKeeper keeper;  // NOLINT(misc-const-correctness): Keep changes it.
  auto result = [&] {
    try {
      return work();
    } catch (const Error& error) {
      keeper.ThrowIfKept(&error);
      throw;
    }
  }();
  keeper.ThrowIfKept(nullptr);
  return result;
}

}  // namespace tenon::python
