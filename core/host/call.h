// The host's side of one call into a provider, with the services of TenonHost.

#pragma once

#include <atomic>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "core/base/errors.h"
#include "core/base/memory_pool.h"
#include "core/host/prepared_data.h"
#include "core/schema/operation.h"
#include "tenon/tenon.h"

namespace tenon::core {

class Provider;
class WorkerScratch;

// The code that makes a call sets the fields for the services that are allowed at its stage. For
// example, only a call of `prepare` has `prepared`, so only `prepare` can pack weights.
struct Call : TenonCall {
  Call(const Provider& callee, const BoundNode* bound, void* run_state = nullptr);

  // Returns the provider's error. If that says "out of memory" because the host refused an
  // allocation, this returns the host's more precise reason instead.
  TenonError* Explain(TenonError* error) const;

  const Provider& callee;
  const BoundNode* bound;

  MemoryPool* pool = nullptr;  // The source of scratch. Without it, scratch comes from the heap.
  WorkerScratch* worker_scratch = nullptr;  // The source of scratch in a task of parallel_calls.
  PreparedData* prepared = nullptr;
  std::span<const int> input_numbers{};  // With `prepared`: the number of each input in the plan.
  const TenonRunOptions* profile = nullptr;  // Receives the times that the provider reports.
  size_t step = 0;                           // The node's number in the plan and in a profile.
  bool may_set_types = false;                // Whether shape_output may choose an output's type.
  // Called once the provider has stated the shape of an output.
  std::optional<absl::FunctionRef<void(size_t output)>> allocate_output;

  // The services write the remaining fields.
  mutable absl::InlinedVector<Storage, 4> scratch;
  mutable std::vector<const TenonTensor*> packed_inputs;
  mutable std::vector<std::string> saved_code;  // The entries of `prepared` that came from `save`.
  mutable OwnedError allocation_failure;
  mutable std::atomic<bool> is_in_loop =
      false;  // Whether the tasks of a parallel loop are running.
  // The first exception that escaped from a task. A correct provider lets none escape.
  mutable std::atomic_flag task_failed;
  mutable std::exception_ptr task_failure;
};

// Fails if a saved plan has this constant only in a packed form.
void RequireOriginal(const Tensor& constant);

}  // namespace tenon::core
