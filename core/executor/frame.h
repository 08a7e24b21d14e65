#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "core/base/memory_pool.h"
#include "core/executor/concat_places.h"
#include "core/executor/program.h"
#include "core/executor/result_pool.h"
#include "core/executor/shapes.h"
#include "tenon/tenon.h"

namespace tenon::core {

// What one run wants of one output of the model.
struct OutputRequest {
  bool is_wanted = false;
  bool stays_on_device = false;  // Its download is skipped.
  bool may_have_spare_room = false;
  // The caller's memory, to which the output is written directly if it turns out to have this size.
  const Tensor* destination = nullptr;
};

// Runs a program, and holds all the state that a run changes: a slot with the tensor of each value,
// and the memory pools. A session reuses its frames, so that a run finds its nodes bound, its
// shapes known and its memory warm. A run calls Select, sets the inputs, and calls Run and Clear.
class Frame {
 public:
  explicit Frame(const Program& program);
  ~Frame();

  Tensor& operator[](ValueId value) { return slots_[value]; }
  OutputRequest& request(size_t output) { return requests_[output]; }

  // Finds the steps and the values that the requested outputs need.
  void Select();
  bool IsNeeded(ValueId value) const { return is_value_needed_[value] != 0; }

  // Runs the selected steps. The inputs that they need must be in their slots.
  void Run(const TenonRunOptions& options);

  // Whether a kernel of this run may have written over the memory of an input.
  bool has_overwritten() const { return has_overwritten_; }

  // Drops everything that belongs to the last run, whether it finished or failed.
  void Clear();
  // Lets the pools adapt to the last run. Nothing may refer to that run's working memory any more.
  void EndRun();
  size_t capacity() const { return pool_.capacity(); }

 private:
  // This frame's state of one step.
  struct BoundStep {
    BoundNode node;
    ShapeMemo shapes;
    bool is_needed = true;
  };

  void Bind(const PreparedBlock& block);
  void Run(const PreparedBlock& block);
  void StopIfAsked() const;
  void Execute(const PreparedStep& prepared, BoundStep& bound);
  bool SkipsCopy(const Step& step, const Tensor& input) const;
  std::vector<Tensor> RunBody(const PreparedBlock& body, std::vector<Tensor> inputs);
  void RunKernel(const PreparedStep& prepared, const BoundNode& node);
  void Allocate(const PreparedStep& prepared, const BoundNode& node, size_t index);
  Storage PlaceInConcat(ValueId value, size_t bytes);
  static bool Extend(const Tensor& input, Tensor& output);
  void* RunState(const Provider* provider);

  const Program& program_;
  MemoryPool pool_;
  std::shared_ptr<ResultPool> results_;
  std::vector<std::pair<const Provider*, std::shared_ptr<void>>> run_states_;
  std::vector<Tensor> slots_;
  std::vector<BoundStep> steps_;  // By PreparedStep::index.
  ConcatPlaces concat_places_;
  std::vector<OutputRequest> requests_;
  std::vector<char> selected_outputs_;  // The outputs that the last call of Select was for.
  std::vector<char> is_value_needed_;
  bool has_overwritten_ = false;
  TenonRunOptions options_ = {};
  int64_t start_ = 0;  // When the run began, if it has a timeout.
};

}  // namespace tenon::core
