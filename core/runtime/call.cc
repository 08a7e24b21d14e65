#include "core/runtime/call.h"

#include <algorithm>

#include "core/runtime/c_error.h"
#include "core/runtime/provider.h"

namespace tenon::core {
namespace {

const Call& Own(const TenonCall* call) { return static_cast<const Call&>(*call); }

// Null if `body` throws.
void* MemoryOrNull(const Call& call, absl::FunctionRef<void*()> body) {
  void* memory = nullptr;
  if (TenonError* error = Catch([&] { memory = body(); })) call.denial.reset(error);
  return memory;
}

Tensor& FindConstant(const Call& call, const TenonTensor* description) {
  Require(call.bound != nullptr, "there is no node");
  for (Tensor* input : call.bound->inputs()) {
    if (input != nullptr && input->abi() == description && input->view().is_constant()) {
      return *input;
    }
  }
  Fail(TENON_PROVIDER_ERROR, "the tensor is no constant input of this node");
}

void Log(const TenonCall* call, const char* message) { Own(call).callee.runtime().Log(message); }

void ParallelFor(const TenonCall* call, int64_t count, TenonTask task, void* user) {
  struct Loop {
    const Call& call;
    TenonTask task;
    void* user;
  } loop = {Own(call), task, user};
  const TenonTask step = [](void* self, int64_t index, int32_t worker) {
    const Loop& own = *static_cast<const Loop*>(self);
    try {
      own.task(own.user, index, worker);
    } catch (...) {
      if (!own.call.task_failed.test_and_set()) own.call.task_failure = std::current_exception();
    }
  };
  loop.call.callee.runtime().threads().ParallelFor(call->threads, count, step, &loop);
}

void* Scratch(const TenonCall* plain, size_t bytes) {
  const Call& call = Own(plain);
  return MemoryOrNull(call, [&] {
    return call.scratch
        .emplace_back(call.pool != nullptr ? call.pool->Allocate(bytes) : AllocateHeap(bytes))
        .data;
  });
}

const void* Constant(const TenonCall* call, const TenonTensor* input) {
  return MemoryOrNull(Own(call), [&] {
    Tensor& constant = FindConstant(Own(call), input);
    if (!constant.is_aligned()) constant.CopyToHeap();
    return constant.data();
  });
}

void* Pack(const TenonCall* plain, const TenonTensor* input, const char* layout, size_t bytes,
           int32_t* fresh) {
  const Call& call = Own(plain);
  return MemoryOrNull(call, [&] {
    Require(call.packed != nullptr, "only prepare may pack");
    const Tensor& constant = FindConstant(call, input);
    Storage& block = call.packed->blocks[{&call.callee, &constant, layout, bytes}];
    *fresh = block.data == nullptr ? 1 : 0;
    if (block.data == nullptr) block = call.packed->pool.Allocate(bytes);
    call.packed_inputs.push_back(&constant);
    return block.data;
  });
}

TenonError* ShapeOutput(const TenonCall* plain, size_t index, TenonElementType number, int64_t rank,
                        const int64_t* dims) {
  const Call& call = Own(plain);
  return Catch([&] {
    Require(call.allocate_output.has_value(), "outputs cannot be shaped at this stage");
    if (index >= call.bound->outputs().size() || call.bound->outputs()[index] == nullptr) return;
    Tensor& output = *call.bound->outputs()[index];
    const auto type = static_cast<ElementType>(number);
    if (call.may_set_types) output.set_type(type);
    Require(type == output.type(), "output ", index, " should be ", output.type(), ", not ", type);
    if (rank >= 0) {
      Dims shape = Shape(dims, static_cast<size_t>(rank));
      std::ranges::replace(shape, -1, kUnknown);
      output.SetShape(shape);
    }
    (*call.allocate_output)(index);
  });
}

void* Allocate(const TenonCall* plain, size_t bytes) {
  const Call& call = Own(plain);
  return MemoryOrNull(call, [&] {
    Require(call.packed != nullptr, "only prepare may allocate");
    return call.packed->others.emplace_back(call.packed->pool.Allocate(bytes)).data;
  });
}

// A cache that cannot be read or written only costs time.
void UseCache(const Call& call, const char* name,
              absl::FunctionRef<void(const CompileCache&, const std::string& key)> use) {
  const CompileCache& cache = call.callee.cache();
  if (!cache.is_on() || (name == nullptr && call.packed == nullptr)) return;
  TenonError* error = Catch(
      [&] { use(cache, name != nullptr ? cache.KeyOf(name) : cache.KeyOf(call.bound->node())); });
  if (error != nullptr) Log(&call, error->message.c_str());
  ReleaseError(error);
}

const void* Load(const TenonCall* plain, const char* name, size_t* bytes) {
  const Call& call = Own(plain);
  const void* data = nullptr;
  UseCache(call, name, [&](const CompileCache& cache, const std::string& key) {
    const Tensor saved = cache.Load(key);
    if (!saved.has_rank()) return;
    data = call.scratch.emplace_back(saved.storage()).data;
    *bytes = saved.bytes();
  });
  return data;
}

void Save(const TenonCall* call, const char* name, const void* data, size_t bytes) {
  UseCache(Own(call), name, [&](const CompileCache& cache, const std::string& key) {
    cache.Save(key, {static_cast<const char*>(data), bytes});
  });
}

void ReportTime(const TenonCall* plain, size_t node, int64_t start, int64_t end) {
  const Call& call = Own(plain);
  if (call.profile == nullptr || node >= call.node->body_count) return;
  call.profile->on_step(call.profile->user, call.step + 1 + node, start, end);
}

constexpr TenonHost kHost = {.size = sizeof(TenonHost),
                             .error = MakeError,
                             .log = Log,
                             .parallel_for = ParallelFor,
                             .scratch = Scratch,
                             .constant = Constant,
                             .pack = Pack,
                             .shape_output = ShapeOutput,
                             .allocate = Allocate,
                             .load = Load,
                             .save = Save,
                             .report_time = ReportTime};

}  // namespace

Call::Call(const Provider& callee, const BoundNode* bound, void* run_state)
    : TenonCall{.size = sizeof(TenonCall),
                .threads = callee.threads(),
                .host = &kHost,
                .provider = callee.state(),
                .run = run_state,
                .node = bound != nullptr ? bound->abi() : nullptr,
                .flags = callee.cache().is_on() ? uint32_t{TENON_HAS_CACHE} : 0},
      callee(callee),
      bound(bound) {}

TenonError* Call::Explain(TenonError* error) const {
  if (error == nullptr || error->code != TENON_OUT_OF_MEMORY || !denial) return error;
  ReleaseError(error);
  return denial.release();
}

}  // namespace tenon::core
