#include "core/host/call.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/base/features.h"
#include "core/host/provider.h"

namespace tenon::core {

// The scratch of one worker in a parallel_calls loop. It hands out parts of one block like a stack,
// so that task after task reuses the same memory, and only growing the block takes a lock.
class alignas(64) WorkerScratch {
 public:
  // The workers of one loop share `mutex`, which guards the scratch of `parent`.
  WorkerScratch(const Call& parent, std::mutex& mutex) : parent_(parent), mutex_(mutex) {}

  // Returns null if there is no memory.
  void* Allocate(size_t bytes) {
    bytes = (std::min(bytes, SIZE_MAX / 8) / kAlignment + 1) * kAlignment;
    if (used_ + bytes > size_) {
      const std::scoped_lock lock(mutex_);
      void* block = parent_.host->scratch(&parent_, 2 * (used_ + bytes));
      if (block == nullptr) return nullptr;
      block_ = static_cast<std::byte*>(block);
      size_ = 2 * (std::exchange(used_, 0) + bytes);
    }
    return block_ + std::exchange(used_, used_ + bytes);
  }

  // Runs `task`, and then frees what it has allocated.
  void Scoped(absl::FunctionRef<void()> task) {
    const std::byte* block = block_;
    const size_t used = used_;
    task();
    used_ = block_ == block ? used : 0;
  }

 private:
  const Call& parent_;
  std::mutex& mutex_;
  std::byte* block_ = nullptr;
  size_t size_ = 0;
  size_t used_ = 0;
};

namespace {

const Call& Own(const TenonCall* call) { return static_cast<const Call&>(*call); }

// Returns what `allocate` returns. If that throws, this keeps the reason and returns null.
void* MemoryOrNull(const Call& call, absl::FunctionRef<void*()> allocate) {
  void* memory = nullptr;
  if (TenonError* error = Catch([&] { memory = allocate(); })) call.allocation_failure.reset(error);
  return memory;
}

size_t FindConstant(const Call& call, const TenonTensor* description) {
  Require(call.bound != nullptr, "there is no node");
  for (size_t i = 0; const Tensor* input : call.bound->inputs()) {
    if (input != nullptr && input->abi() == description && input->view().is_constant()) return i;
    ++i;
  }
  Fail(TENON_PROVIDER_ERROR, "the tensor is no constant input of this node");
}

void Log(const TenonCall* call, const char* message) { Own(call).callee.runtime().Log(message); }

// Runs a provider's task. An exception must not unwind through the scheduler, so the call keeps it.
template <class Task>
void RunTask(const Call& call, const Task& task) {
  try {
    task();
  } catch (...) {
    if (!call.task_failed.test_and_set()) call.task_failure = std::current_exception();
  }
}

void ParallelFor(const TenonCall* plain, int64_t count, TenonTask task, void* user) {
  const Call& call = Own(plain);
  struct Loop {
    const Call& call;
    TenonTask task;
    void* user;
  } loop = {call, task, user};
  const TenonTask step = [](void* self, int64_t index, int32_t worker) {
    const Loop& own = *static_cast<const Loop*>(self);
    RunTask(own.call, [&] { own.task(own.user, index, worker); });
  };
  Scheduler& scheduler = call.callee.runtime().scheduler();
  if (call.threads == 1 || call.is_in_loop.exchange(true)) {
    return scheduler.ParallelFor(1, count, step, &loop);
  }
  scheduler.ParallelFor(call.threads, count, step, &loop);
  call.is_in_loop = false;
}

void ParallelCalls(const TenonCall* plain, int64_t count, TenonSubcall task, void* user) {
  const Call& parent = Own(plain);
  if (count <= 0) return;
  const auto run_subcall = [&](int64_t index, WorkerScratch& scratch) {
    Call call(parent.callee, parent.bound, parent.run);
    call.threads = static_cast<int32_t>(std::max<int64_t>(parent.threads / count, 1));
    call.worker_scratch = &scratch;
    scratch.Scoped([&] { RunTask(call, [&] { task(user, index, &call); }); });
    if (call.task_failure) std::rethrow_exception(call.task_failure);
  };
  RunTask(parent, [&] {
    if (count == 1 && parent.worker_scratch != nullptr) {
      return run_subcall(0, *parent.worker_scratch);
    }
    std::mutex mutex;
    std::vector<WorkerScratch> scratches(parent.threads, {parent, mutex});
    auto step = [&](int64_t index, int32_t worker) { run_subcall(index, scratches[worker]); };
    const TenonTask call_step = [](void* self, int64_t index, int32_t worker) {
      (*static_cast<decltype(step)*>(self))(index, worker);
    };
    ParallelFor(plain, count, call_step, &step);
  });
}

void* Scratch(const TenonCall* plain, size_t bytes) {
  const Call& call = Own(plain);
  if (call.worker_scratch != nullptr) return call.worker_scratch->Allocate(bytes);
  return MemoryOrNull(call, [&] {
    return call.scratch
        .emplace_back(call.pool != nullptr ? call.pool->Allocate(bytes) : AllocateHeap(bytes))
        .data;
  });
}

const void* Constant(const TenonCall* call, const TenonTensor* input) {
  return MemoryOrNull(Own(call), [&] {
    const size_t index = FindConstant(Own(call), input);
    Tensor& constant = *Own(call).bound->inputs()[index];
    RequireOriginal(constant);
    if (!constant.is_aligned()) constant.CopyToHeap();
    return constant.data();
  });
}

void* Remember(const TenonCall* plain, const TenonTensor* input, const char* layout, size_t bytes,
               int32_t* fresh) {
  const Call& call = Own(plain);
  return MemoryOrNull(call, [&] {
    Require(call.prepared != nullptr, "only prepare may pack");
    const size_t index = FindConstant(call, input);
    const std::string name =
        Text(call.callee.name(), " value ", call.input_numbers[index], " ", bytes, " ", layout);
    const Tensor* found = call.prepared->Find(name);
    *fresh = found == nullptr || found->bytes() != bytes ? 1 : 0;
    if (*fresh == 0) return found->data();
    RequireOriginal(*call.bound->inputs()[index]);
    return call.prepared->Add(name, bytes);
  });
}

void* Pack(const TenonCall* plain, const TenonTensor* input, const char* layout, size_t bytes,
           int32_t* fresh) {
  void* memory = Remember(plain, input, layout, bytes, fresh);
  return memory == nullptr ? nullptr : MemoryOrNull(Own(plain), [&] {
    Own(plain).packed_inputs.push_back(input);
    return memory;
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
    Require(call.prepared != nullptr, "only prepare may allocate");
    return call.prepared->Allocate(bytes);
  });
}

// A cache that cannot be read or written only costs time, so its errors are logged and not
// returned.
void UseCache(const Call& call, const char* name,
              absl::FunctionRef<void(const CompileCache&, const std::string& key)> use) {
  const CompileCache& cache = call.callee.cache();
  if (!kHasCompiler || (name == nullptr && call.prepared == nullptr)) return;
  TenonError* error = Catch([&] {
    Require(cache.is_on(), "provider \"", call.callee.name(), "\" has no cache: ", cache.why_off());
    use(cache, name != nullptr ? cache.KeyOf(name) : cache.KeyOf(*call.node));
  });
  if (error != nullptr) Log(&call, error->message.c_str());
  ReleaseError(error);
}

// The name under which a saved plan has what the provider saves. As in the cache, code is only for
// the devices that it was compiled on, unless the provider compiles ahead of time.
std::string NameInPlan(const Call& call, const char* name) {
  if (name != nullptr) return Text(call.callee.name(), " key ", name);
  const char* devices = call.callee.Has(TENON_ABSORBS_CONSTANTS) ? "" : call.callee.devices();
  return Text(call.callee.name(), " code ", call.step, " ", devices);
}

// A failure here fails the callback, since the plan would lack its code.
void KeepForPlan(const Call& call, const char* name, const void* data, size_t bytes) {
  const bool is_reusable =
      *call.callee.version() != '\0' || call.callee.Has(TENON_ABSORBS_CONSTANTS);
  if (!kHasCompiler || (call.flags & TENON_COMPILE_ONLY) == 0 || call.prepared == nullptr ||
      !is_reusable) {
    return;
  }
  RunTask(call, [&] {
    const std::string key = NameInPlan(call, name);
    if (call.prepared->Find(key) != nullptr) return;
    call.prepared->AddCopy(key, data, bytes);
    call.saved_code.push_back(key);
  });
}

const void* Load(const TenonCall* plain, const char* name, size_t* bytes) {
  const Call& call = Own(plain);
  const void* data = nullptr;
  const auto give = [&](const Tensor& saved) {
    data = call.scratch.emplace_back(saved.storage()).data;
    *bytes = saved.bytes();
  };
  if ((call.flags & TENON_FROM_PLAN) != 0 && call.prepared != nullptr) {
    RunTask(call, [&] {
      if (const Tensor* saved = call.prepared->Find(NameInPlan(call, name))) give(*saved);
    });
    if (data != nullptr || call.callee.Has(TENON_ABSORBS_CONSTANTS)) return data;
  }
  UseCache(call, name, [&](const CompileCache& cache, const std::string& key) {
    const Tensor saved = cache.Load(key);
    if (saved.has_rank()) return give(saved);
    if (name == nullptr && call.callee.runtime().has_log()) {
      Log(plain,
          Text(call.bound->Label(), " is not in the cache: ", cache.WhyMissing(key)).c_str());
    }
  });
  if (data != nullptr) KeepForPlan(call, name, data, *bytes);
  return data;
}

void Save(const TenonCall* call, const char* name, const void* data, size_t bytes) {
  KeepForPlan(Own(call), name, data, bytes);
  if (!Own(call).callee.cache().is_on()) return;
  UseCache(Own(call), name, [&](const CompileCache& cache, const std::string& key) {
    cache.Save(key, {static_cast<const char*>(data), bytes});
  });
}

void ReportTime(const TenonCall* plain, size_t node, int64_t start, int64_t end) {
  const Call& call = Own(plain);
  if (call.profile == nullptr || node >= call.node->body_count) return;
  call.profile->on_step(call.profile->user, call.step + 1 + node, start, end);
}

constexpr TenonHost kServices = {.size = sizeof(TenonHost),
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
                                 .report_time = ReportTime,
                                 .parallel_calls = ParallelCalls,
                                 .remember = Remember};

}  // namespace

Call::Call(const Provider& callee, const BoundNode* bound, void* run_state)
    : TenonCall{.size = sizeof(TenonCall),
                .threads = callee.threads(),
                .host = &kServices,
                .provider = callee.state(),
                .run = run_state,
                .node = bound != nullptr ? bound->abi() : nullptr,
                .flags = callee.call_flags()},
      callee(callee),
      bound(bound) {}

void RequireOriginal(const Tensor& constant) {
  if (constant.data() != nullptr || constant.count() == 0) return;
  Fail(TENON_UNSUPPORTED, "\"", constant.view().name(),
       "\" is packed for another processor or build");
}

TenonError* Call::Explain(TenonError* error) const {
  if (error == nullptr || error->code != TENON_OUT_OF_MEMORY || !allocation_failure) return error;
  ReleaseError(error);
  return allocation_failure.release();
}

}  // namespace tenon::core
