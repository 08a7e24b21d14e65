#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/graph/memory_budget.h"
#include "core/import/import.h"
#include "core/runtime/frame_pool.h"
#include "core/runtime/placement.h"
#include "core/runtime/program.h"
#include "tenon/tenon.h"

namespace tenon::core {

struct Feed {
  std::string_view name;
  Tensor tensor;                     // The run may overwrite it if this is the sole owner.
  const Provider* device = nullptr;  // Whose memory that is, which may be another session's.
};

struct Fetch {
  std::string_view name;
  const Tensor* destination = nullptr;  // The caller's memory, if any.
  Tensor result{};                      // Otherwise.
  bool may_stay_on_device = false;
  const Provider* device = nullptr;  // Where it has stayed.
};

class Session {
 public:
  // Sets up the providers.
  Session(std::shared_ptr<Runtime> runtime, const TenonSessionOptions& options);

  // Imports, simplifies, places, lowers and prepares a model. Called once.
  void Load(const ModelSource& source, const TenonSessionOptions& options);

  const Model& model() const { return model_; }

  // The device that alone reads an input, if any.
  const Provider* DeviceOfInput(std::string_view name) const {
    return input_devices_[FindInput(name)];
  }

  void Run(std::span<Feed> feeds, std::span<Fetch> fetches, const TenonRunOptions& options) const;

 private:
  using PortIndex = std::unordered_map<std::string_view, size_t>;

  void AddOutputs(std::span<const char* const> names);
  void FixInputShapes(std::span<const TenonInputShape> shapes);
  void Optimize(bool enabled);
  bool Evaluate(const BoundNode& node) const;

  size_t FindInput(std::string_view name) const;
  size_t FindOutput(std::string_view name) const;
  void SetInputs(Frame& frame, std::span<Feed> feeds) const;
  void RunIn(Frame& frame, std::span<Feed> feeds, std::span<Fetch> fetches,
             const TenonRunOptions& options) const;

  std::shared_ptr<Runtime> runtime_;
  mutable MemoryBudget budget_;
  Providers providers_;
  Model model_;
  PortIndex input_index_;
  PortIndex output_index_;
  std::vector<const Provider*> input_devices_;
  std::vector<const Provider*> output_devices_;
  std::unique_ptr<const Program> program_;

  mutable FramePool frames_{budget_};
};

// Refuses a shape that the model's input does not allow.
void RequireShapeFits(const Port& input, Shape shape);

}  // namespace tenon::core
