// Assembles a plan from operations.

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

// Turns operations into the steps of a plan, and inserts a reorder wherever a primitive wants a
// tensor in another layout. Constants are reordered at once, not in each run. Two builders that
// share constants must not be used at the same time.
class Builder {
 public:
  // A builder without a stream is on trial: it selects implementations, but creates no primitive,
  // runs nothing and reads no data. `may_assume` is explained at AssumeSafe.
  Builder(const Context& context, dnnl::stream* stream, bool may_assume = true)
      : context_(context),
        engine_(context.provider<const Engine>()),
        stream_(stream),
        may_assume_(may_assume) {}

  const Engine& engine() const { return engine_; }
  // Whether any step so far needs one of oneDNN's slow reference implementations.
  bool needs_reference() const { return needs_reference_; }

  static Tensor Input(const Layout& layout, size_t index);
  static Tensor Temporary(const Layout& layout);
  // Makes a constant from host memory, without a copy if the engine can use that memory. The data
  // must outlive every plan.
  Tensor Borrow(const Layout& layout, const void* data) const;
  // Makes a constant from a copy of the data.
  Tensor Constant(const Layout& layout, const void* data) const;
  Tensor Fill(Shape shape, DataType type, float value);

  Tensor Reorder(const Tensor& tensor, const Layout& layout);
  Tensor MakePlain(const Tensor& tensor, DataType type);
  // Reshape returns a view of the same memory where the layout allows, and otherwise a copy.
  Tensor Reshape(const Tensor& tensor, Shape shape);
  Result Reshape(Result result, Shape shape);
  // Broadcasts a tensor to a shape.
  Tensor Expand(const Tensor& tensor, Shape shape);

  // Reorders a constant at once, into `memory` if that is given, or else into the engine's memory.
  Tensor Pack(const Tensor& constant, const Layout& layout, void* memory = nullptr);

  // How fast the best implementation of an operation is, without its post-ops.
  Speed SpeedOf(const Operation& operation) const {
    return Select(engine_.get(), operation, 0).speed;
  }
  // Adds the steps that compute a pending operation, and returns its result. A tensor is returned
  // unchanged.
  Tensor Finish(Result result);

  // Adds a step that calls `work` on the host, with the memory of these tensors.
  void AddHostStep(const std::vector<Tensor>& tensors, std::function<void(const HostCall&)> work);

  // A bound on the magnitudes of a tensor's elements, or infinity; see bounds.h. A constant is
  // measured on the first call.
  double BoundOf(const Tensor& tensor) const;
  // Whether later steps may assume that these values are within kSafeBound and not NaN. If the
  // known bounds do not prove that and `may_assume` is set, this adds a step that checks the data.
  // A run that fails the check is abandoned.
  bool AssumeSafe(const Tensor& tensor);
  bool AssumeSafe(const Operation& operation);
  // Like AssumeSafe, with a limit below kSafeBound.
  bool AssumeWithin(const Tensor& tensor, double limit);

  // Makes a tensor the subgraph's output with this index.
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
  // Holds exactly one reference to each buffer that a step uses. MayAccumulate relies on that.
  std::set<std::shared_ptr<Buffer>> buffers_;
};

}  // namespace tenon::onednn
