#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "providers/dnnl/engine.h"
#include "providers/dnnl/plan/operation.h"
#include "providers/dnnl/plan/plan.h"
#include "providers/dnnl/plan/selection.h"

namespace tenon::onednn {

// Turns operations into the steps of a plan, with reorders where layouts do not meet. It reorders
// constants at once. Builders that share constants must not work at the same time.
class Builder {
 public:
  // Without a stream it is a trial, which makes and runs no primitive and reads no data.
  Builder(const Context& context, dnnl::stream* stream, bool may_assume = true)
      : context_(context),
        engine_(context.provider<const Engine>()),
        stream_(stream),
        may_assume_(may_assume) {}

  const Engine& engine() const { return engine_; }
  bool needs_reference() const { return needs_reference_; }

  static Tensor Input(const Layout& layout, size_t index);
  static Tensor Temporary(const Layout& layout);
  // The data must outlive every plan.
  Tensor Borrow(const Layout& layout, const void* data) const;
  Tensor Constant(const Layout& layout, const void* data) const;
  Tensor Fill(Shape shape, DataType type, float value);

  Tensor Reorder(const Tensor& tensor, const Layout& layout);
  Tensor MakePlain(const Tensor& tensor, DataType type);
  // These are views where the layout allows.
  Tensor Reshape(const Tensor& tensor, Shape shape);
  Result Reshape(Result result, Shape shape);
  Tensor Expand(const Tensor& tensor, Shape shape);

  // Copies a constant now, to `memory` or else to the engine's.
  Tensor Pack(const Tensor& constant, const Layout& layout, void* memory = nullptr);

  Speed SpeedOf(const Operation& operation) const {
    return Select(engine_.get(), operation, 0).speed;
  }
  Tensor Finish(Result result);

  // Has the host work on the memory of these tensors, after the steps so far.
  void AddHostStep(const std::vector<Tensor>& tensors, std::function<void(const HostCall&)> work);

  // See bounds.h.
  double BoundOf(const Tensor& tensor) const;
  // Whether the steps from here on may take it that these values are within kSafe, and no NaN. If
  // that is not known, and the plan may assume, it gets a check that ends a run with other values.
  bool AssumeSafe(const Tensor& tensor);
  bool AssumeSafe(const Operation& operation);
  // The same for a lower limit.
  bool AssumeWithin(const Tensor& tensor, double limit);

  // Makes a tensor the subgraph's output of this number.
  void Output(const Tensor& tensor, size_t index);
  std::shared_ptr<const Plan> Build();

 private:
  Binding Bind(int role, const Tensor& tensor);
  void AddStep(const Descriptor& descriptor, std::vector<Binding> bindings);
  void AddReorder(const Tensor& source, const Tensor& target);
  void AddCheck(const Tensor& tensor, double limit);
  bool MayAccumulate(const Operation& operation) const;
  Tensor Emit(const Operation& operation, const Selection& selection);

  Context context_;
  const Engine& engine_;
  dnnl::stream* stream_;
  bool may_assume_;
  bool needs_reference_ = false;
  std::vector<Step> steps_;
  // One reference to each buffer that a step uses.
  std::set<std::shared_ptr<Buffer>> buffers_;
};

}  // namespace tenon::onednn
