// The host's side of one call into a provider, with the services of TenonHost.

#pragma once

#include <atomic>
#include <exception>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "core/base/errors.h"
#include "core/base/memory_pool.h"
#include "core/schema/operation.h"
#include "tenon/tenon.h"

namespace tenon::core {

class Provider;
class WorkerScratch;

// A session's constants in its providers' own layouts.
struct PackedConstants {
  // The provider, the constant, the name of the layout, and the size in bytes.
  using Key = std::tuple<const Provider*, const Tensor*, std::string, size_t>;

  MemoryPool pool;
  std::map<Key, Storage> blocks;
  std::vector<Storage> others;  // What TenonHost.allocate has given out.
};

// The code that makes a call sets the fields for the services that are allowed at its stage. For
// example, only a call of `prepare` has `packed`, so only `prepare` can pack weights.
struct Call : TenonCall {
  Call(const Provider& callee, const BoundNode* bound, void* run_state = nullptr);

  // Returns the provider's error. If that says "out of memory" because the host refused an
  // allocation, this returns the host's more precise reason instead.
  TenonError* Explain(TenonError* error) const;

  const Provider& callee;
  const BoundNode* bound;

  MemoryPool* pool = nullptr;  // The source of scratch. Without it, scratch comes from the heap.
  WorkerScratch* worker_scratch = nullptr;  // The source of scratch in a task of parallel_calls.
  PackedConstants* packed = nullptr;
  const TenonRunOptions* profile = nullptr;  // Receives the times that the provider reports.
  size_t step = 0;                           // The number under which the profile lists the node.
  bool may_set_types = false;                // Whether shape_output may choose an output's type.
  // Called once the provider has stated the shape of an output.
  std::optional<absl::FunctionRef<void(size_t output)>> allocate_output;

  // The services write the remaining fields.
  mutable absl::InlinedVector<Storage, 4> scratch;
  mutable std::vector<const Tensor*> packed_inputs;
  mutable OwnedError allocation_failure;
  mutable std::atomic<bool> is_in_loop =
      false;  // Whether the tasks of a parallel loop are running.
  // The first exception that escaped from a task. A correct provider lets none escape.
  mutable std::atomic_flag task_failed;
  mutable std::exception_ptr task_failure;
};

}  // namespace tenon::core
