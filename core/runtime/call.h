// The host's side of a call into a provider.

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
#include "core/graph/bound_node.h"
#include "core/runtime/c_error.h"
#include "core/runtime/memory_pool.h"
#include "tenon/tenon.h"

namespace tenon::core {

// A session's constants in its providers' own layouts.
struct PackedConstants {
  using Key = std::tuple<const Provider*, const Tensor*, std::string, size_t>;

  MemoryPool pool;
  std::map<Key, Storage> blocks;
  std::vector<Storage> others;  // From TenonHost.allocate.
};

// The fields that are set say which of the host's services this call offers.
struct Call : TenonCall {
  Call(const Provider& callee, const BoundNode* bound, void* run_state = nullptr);

  // What the provider returned or, if that is for want of memory, why the host gave it none.
  TenonError* Explain(TenonError* error) const;

  const Provider& callee;
  const BoundNode* bound;

  MemoryPool* pool = nullptr;  // For scratch, which otherwise comes from the heap.
  PackedConstants* packed = nullptr;
  const TenonRunOptions* profile = nullptr;  // With the number of the step that this call runs.
  size_t step = 0;
  bool may_set_types = false;
  // Called once the provider has shaped an output.
  std::optional<absl::FunctionRef<void(size_t output)>> allocate_output;

  mutable absl::InlinedVector<Storage, 4> scratch;
  mutable std::vector<const Tensor*> packed_inputs;
  mutable OwnedError denial;
  // What a task let escape, which no provider should.
  mutable std::atomic_flag task_failed;
  mutable std::exception_ptr task_failure;
};

}  // namespace tenon::core
