#pragma once

#include <cstdint>
#include <vector>

#include "core/base/features.h"
#include "core/host/call.h"
#include "core/host/providers.h"
#include "core/plan/plan.h"

namespace tenon::core {

class HostedRun;
struct PreparedStep;

struct PreparedBlock {
  const Block* block;
  std::vector<PreparedStep> steps;
};

// A step of the plan, with its operator and its provider looked up and its kernel prepared.
struct PreparedStep {
  const Step* step;
  const Schema* schema;
  const Provider* provider;  // Null if the executor runs the step itself.
  size_t index;              // Its position among all steps, where a step precedes its branches.
  size_t number;             // Its index for TenonSessionStep, which also counts steps in bodies.
  Kernel kernel{};
  void (*run_hosted)(const HostedRun&) = nullptr;
  std::vector<PreparedBlock> branches{};
  // For each output, the inputs whose memory it may take, because no later step reads them.
  InPlace reusable{};
  // For each output, the input that it may extend within that input's spare room.
  InPlace extensible{};
};

// A plan that is ready to run on a session's providers. Runs do not change it.
class Program {
 public:
  // Prepares every kernel. Unless `is_model_lent`, this also copies each constant that runs need,
  // so that nothing refers to the model's bytes afterwards. It shares those copies and the packed
  // weights with any other session that has the same.
  Program(Plan plan, const Providers& providers, bool is_model_lent);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  // Its values no longer have their data. Under TENON_COMPILE_ONLY, it is the plan to save instead.
  const Plan& plan() const { return plan_; }
  const PreparedBlock& main() const { return main_; }
  // What the slots of a new frame hold: the constants, and the types of the other values.
  const std::vector<Tensor>& initial_slots() const { return initial_slots_; }

  // The provider in whose memory a value lies, or null for the host.
  const Provider* DeviceOf(ValueId value) const {
    return providers_.At(plan_.values[value].device);
  }

  // Whether every step that reads a value can do so if the value has spare room.
  bool AllowsSpareRoom(ValueId value) const { return must_be_dense_[value] == 0; }
  // Whether every step that reads a value takes any byte but 0 for a true bool.
  bool AllowsAnyBytes(ValueId value) const { return must_be_strict_[value] == 0; }

  // Shows a step with the tensor that `tensor_of` gives for each operand.
  BoundNode Bind(const Step& step, absl::FunctionRef<Tensor*(ValueId)> tensor_of) const;

 private:
  bool is_for_saving() const { return kHasCompiler && (call_flags_ & TENON_COMPILE_ONLY) != 0; }

  const Schema& SchemaOf(const Step& step) const;
  void CountReaders(const Block& block);
  PreparedBlock Prepare(const Block& block);
  void PrepareKernel(PreparedStep& prepared, const BoundNode& node);
  void MarkDenseValues(const PreparedBlock& block);
  std::vector<const TenonTensor*> PrepareOnProvider(PreparedStep& prepared, const BoundNode& node);
  void FinishReading(ValueId value, bool run_needs_data, bool plan_needs_data = false);
  void KeepForRuns(ValueId value);
  uint32_t ReusableInputs(const PreparedStep& prepared, size_t output) const;

  Plan plan_;
  const Providers& providers_;
  bool is_model_lent_;
  uint32_t call_flags_;
  size_t step_count_ = 0;
  size_t body_step_count_ = 0;
  std::vector<int> unprepared_readers_;  // For each value, while the constructor runs.
  std::vector<char> must_be_dense_;      // For each value.
  std::vector<char> must_be_strict_;     // For each value.
  std::vector<char> must_be_saved_;      // For each value.
  PreparedData prepared_;
  std::vector<Tensor> initial_slots_;
  PreparedBlock main_;
};

// Whether the shape rule of a node, or of a node in its body, reads the data of this tensor.
bool DecidesShapes(const BoundNode& node, const Tensor* tensor);

}  // namespace tenon::core
