// Translates between the C arguments of a run and those of the executor.

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/api/session.h"
#include "core/host/sized.h"
#include "tenon/tenon.h"

namespace tenon::core {

class RunArguments {
 public:
  RunArguments(const TenonInput* inputs, size_t input_count, TenonOutput* outputs,
               size_t output_count);
  RunArguments(const RunArguments&) = delete;
  RunArguments& operator=(const RunArguments&) = delete;
  // Releases the donated inputs, whether or not the run has taken place.
  ~RunArguments();

  // Fills `feeds` and `fetches`. The caller may append to both.
  void Read(const Session& session);
  // Gives the caller all the new values, or none.
  void ReturnResults(const std::shared_ptr<const Session>& session);

  std::vector<Feed> feeds;
  std::vector<Fetch> fetches;

 private:
  std::span<const TenonInput> inputs_;
  std::span<TenonOutput> outputs_;
};

}  // namespace tenon::core
