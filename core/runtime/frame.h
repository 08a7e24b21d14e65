#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "core/graph/bound_node.h"
#include "core/runtime/memory_pool.h"
#include "core/runtime/program.h"
#include "core/runtime/result_pool.h"
#include "tenon/tenon.h"

namespace tenon::core {

// The executor, with all the state that one run changes. Sessions reuse frames, so a run binds no
// nodes and finds its memory warm.
class Frame {
 public:
  explicit Frame(const Program& program);

  Tensor& operator[](const Value* value) { return slots_[value->slot]; }

  // Has an output written straight to the caller's memory, if it turns out to be this size.
  void SetDestination(size_t output, const Tensor* destination) {
    destinations_[output] = destination;
  }

  // For an output that only its Download step leads to.
  void KeepOnDevice(size_t output) { stays_on_device_[output] = 1; }

  // Runs the main graph. Its inputs must be in their slots.
  void Run(const TenonRunOptions& options);

  // Drops everything that belongs to the last run, whether it finished or failed.
  void Clear();
  // Once nothing from the last run is held any more.
  void EndRun();
  size_t capacity() const { return pool_.capacity(); }

 private:
  void Bind(const Block& block);
  void Run(const Block& block);
  void StopIfAsked() const;
  void Execute(const Step& step, const BoundNode& node);
  bool SkipsCopy(const Step& step, const Tensor& input) const;
  std::vector<Tensor> RunBody(const Block& body, std::vector<Tensor> inputs);
  void RunKernel(const Step& step, const BoundNode& node);
  void Allocate(const Step& step, const BoundNode& node, size_t index);
  void* RunState(const Provider* provider);

  const Program& program_;
  MemoryPool pool_;
  std::shared_ptr<ResultPool> results_;
  std::vector<std::pair<const Provider*, std::shared_ptr<void>>> run_states_;
  std::vector<Tensor> slots_;
  std::vector<BoundNode> nodes_;
  std::vector<const Tensor*> destinations_;
  std::vector<char> stays_on_device_;
  TenonRunOptions options_ = {};
  int64_t start_ = 0;  // Of a run that has a timeout.
};

}  // namespace tenon::core
