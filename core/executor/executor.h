#pragma once

#include <span>
#include <string_view>
#include <unordered_map>

#include "core/base/memory_budget.h"
#include "core/executor/frame_pool.h"
#include "core/executor/program.h"
#include "tenon/tenon.h"

namespace tenon::core {

// An input that the caller gives to a run.
struct Feed {
  std::string_view name;
  Tensor tensor;  // The run may overwrite the data if this tensor is their sole owner.
  // The provider in whose memory the tensor lies, or null. It may belong to another session.
  const Provider* device = nullptr;
  bool may_be_overwritten = false;  // Set by the run, even if it fails.
};

// An output that the caller asks a run for.
struct Fetch {
  std::string_view name;
  const Tensor* destination = nullptr;  // The caller's memory for the output, if any.
  Tensor result{};                      // Receives the output if there is no destination.
  bool may_stay_on_device = false;      // The result may then also have spare room.
  const Provider* device = nullptr;     // Set if the result has stayed on this provider's device.
};

// Runs a plan, for any number of callers at once. It needs no part of the compiler.
class Executor {
 public:
  // Prepares the plan's kernels. The providers and the budget must outlive the executor.
  Executor(Plan plan, const Providers& providers, MemoryBudget& budget, bool is_model_lent);

  const Program& program() const { return program_; }

  // The device that alone reads an input, or null.
  const Provider* DeviceOfInput(std::string_view name) const;

  // Computes the fetched outputs. Only the inputs that these outputs depend on have to be fed.
  void Run(std::span<Feed> feeds, std::span<Fetch> fetches, const TenonRunOptions& options) const;

 private:
  using PortIndex = std::unordered_map<std::string_view, size_t>;

  size_t FindInput(std::string_view name) const;
  size_t FindOutput(std::string_view name) const;
  void RequestOutputs(Frame& frame, std::span<Feed> feeds, std::span<Fetch> fetches) const;
  void SetInputs(Frame& frame, std::span<Feed> feeds) const;
  void RunIn(Frame& frame, std::span<Feed> feeds, std::span<Fetch> fetches,
             const TenonRunOptions& options) const;

  const Providers& providers_;
  MemoryBudget& budget_;
  const Program program_;
  PortIndex input_index_;
  PortIndex output_index_;
  mutable FramePool frames_{budget_};
};

}  // namespace tenon::core
