// Writing an execution provider in C++: a table of KernelDef and one TENON_PROVIDER line.
// Header-only, over provider.h. Kernels report failure by throwing.

#ifndef TENON_PROVIDER_HPP_
#define TENON_PROVIDER_HPP_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <initializer_list>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "tenon/geometry.hpp"
#include "tenon/node.hpp"
#include "tenon/provider.h"
#include "tenon/types.hpp"

namespace tenon {

// A node, with the host's services that are available at every stage. TenonHost describes them.
class Context : public NodeView {
 public:
  explicit Context(const TenonCall* call) : NodeView(call->node), call_(call) {}
  // A context for one node of a subgraph's body, which uses the services of the subgraph's context.
  Context(const Context& whole, NodeView part) : NodeView(part), call_(whole.call_) {}

  int threads() const { return call_->threads; }
  void Log(const std::string& message) const { call_->host->log(call_, message.c_str()); }

  // The provider's state for this session, which concurrent runs share.
  template <class T>
  T& provider() const {
    return *static_cast<T*>(call_->provider);
  }

  template <class T>
  T* Scratch(int64_t count) const {
    return Allocated<T>(call_->host->scratch(call_, BytesOf<T>(count)));
  }

  // Whether the session only makes a saved plan, and whether it opens one.
  bool is_compile_only() const { return (call_->flags & TENON_COMPILE_ONLY) != 0; }
  bool is_from_plan() const { return (call_->flags & TENON_FROM_PLAN) != 0; }

  bool has_cache() const { return (call_->flags & TENON_HAS_CACHE) != 0; }
  std::optional<std::string> Load(const char* key) const {
    size_t size = 0;
    const void* saved = call_->host->load(call_, key, &size);
    if (saved == nullptr) return std::nullopt;
    return std::string(static_cast<const char*>(saved), size);
  }
  void Save(const char* key, std::string_view bytes) const {
    call_->host->save(call_, key, bytes.data(), bytes.size());
  }

  // Calls `task(index, worker)` for each index below `count`, and rethrows the first exception.
  template <class Task>
  void ParallelFor(int64_t count, const Task& task) const {
    Loop<Task> loop{task};
    const TenonTask step = [](void* user, int64_t index, int32_t worker) {
      static_cast<Loop<Task>*>(user)->Run(index, worker);
    };
    call_->host->parallel_for(call_, count, step, &loop);
    if (loop.failure) std::rethrow_exception(loop.failure);
  }

  // Calls `task(index, context)` likewise. Each task may use its context like a kernel's: for
  // scratch, which is freed when the task returns, and for parallel loops. With 8 threads and a
  // count of 2, for example, each context has 4 threads.
  template <class Task>
  void ParallelCalls(int64_t count, const Task& task) const {
    if (call_->host->size <= offsetof(TenonHost, parallel_calls)) {
      Fail(TENON_UNSUPPORTED, "the provider needs a newer Tenon");
    }
    Loop<Task> loop{task};
    const TenonSubcall step = [](void* user, int64_t index, const TenonCall* own) {
      static_cast<Loop<Task>*>(user)->Run(index, Context(own));
    };
    call_->host->parallel_calls(call_, count, step, &loop);
    if (loop.failure) std::rethrow_exception(loop.failure);
  }

  // For a custom operator's rule, and for a kernel whose output size depends on the data.
  void ShapeOutput(size_t index, ElementType type, Shape shape) const {
    const auto rank = static_cast<int64_t>(shape.size());
    TenonError* error = call_->host->shape_output(call_, index, type, rank, shape.data());
    if (error != nullptr) throw HostError{error};
  }

  // For a rule that does not know an output's rank yet.
  void TypeOutput(size_t index, ElementType type) const {
    TenonError* error = call_->host->shape_output(call_, index, type, -1, nullptr);
    if (error != nullptr) throw HostError{error};
  }

  // Carries the host's own error back to it.
  struct HostError {
    TenonError* error;
  };

 protected:
  const TenonCall* call() const { return call_; }

  // A count that is negative or would overflow asks for more than any host has.
  template <class T>
  static size_t BytesOf(int64_t count) {
    return static_cast<size_t>(std::min<uint64_t>(count, SIZE_MAX / 4 * 3 / sizeof(T)) * sizeof(T));
  }

  template <class T, class Memory>
  static T* Allocated(Memory* memory) {
    if (memory == nullptr) throw std::bad_alloc();
    return static_cast<T*>(memory);
  }

 private:
  // Keeps the first exception of a loop's tasks, since none may cross the C boundary.
  template <class Task>
  struct Loop {
    template <class Worker>
    void Run(int64_t index, const Worker& worker) noexcept {
      try {
        task(index, worker);
      } catch (...) {
        if (!failed.test_and_set()) failure = std::current_exception();
      }
    }

    const Task& task;
    std::atomic_flag failed{};
    std::exception_ptr failure{};
  };

  const TenonCall* call_;
};

// A node before the run: types, what is known of shapes, and constants.
class PrepareContext : public Context {
 public:
  using Context::Context;

  bool IsConstant(size_t index) const { return input(index) && input(index).is_constant(); }

  // The data of a constant input of this node, or of a node in its body. It is valid until
  // `prepare` returns.
  template <class T>
  std::span<const T> Constant(TensorView operand) const {
    Require(operand && operand.is_constant(), "the input must be a constant");
    Allocated<const void>(call()->host->constant(call(), operand.get()));
    return operand.As<const T>();
  }
  template <class T>
  std::span<const T> Constant(size_t index) const {
    return Constant<T>(input(index));
  }

  // Allocates memory that lives as long as the session.
  template <class T>
  T* Allocate(int64_t count) const {
    return Allocated<T>(call()->host->allocate(call(), BytesOf<T>(count)));
  }

  // The bytes that `compile()` returns as a string, or that it returned in an earlier session.
  template <class Compile>
  std::string Cached(const Compile& compile) const {
    if (std::optional<std::string> saved = Load(nullptr)) return *std::move(saved);
    std::string bytes = compile();
    Save(nullptr, bytes);
    return bytes;
  }

  // Has `fill(T*)` write a constant input in the named layout, unless another node already did.
  template <class T, class Fill>
  const T* Pack(size_t index, const std::string& layout, int64_t count, const Fill& fill) const {
    const size_t bytes = BytesOf<T>(count);
    int32_t fresh = 0;
    T* packed =
        Allocated<T>(call()->host->pack(call(), input(index).get(), layout.c_str(), bytes, &fresh));
    if (fresh != 0) fill(packed);
    return packed;
  }

  // The plain struct that `examine()` returns about a constant input, or that it returned under
  // this name for another node, or when the plan was saved.
  template <class Examine, class Finding = std::invoke_result_t<Examine>>
  Finding Remember(size_t index, const std::string& name, const Examine& examine) const {
    static_assert(std::is_trivially_copyable_v<Finding>);
    if (call()->host->size <= offsetof(TenonHost, remember)) return examine();
    int32_t fresh = 0;
    auto* kept = Allocated<Finding>(
        call()->host->remember(call(), input(index).get(), name.c_str(), sizeof(Finding), &fresh));
    if (fresh != 0) *kept = examine();
    return *kept;
  }
};

// A subgraph that the host proposes. The provider takes it whole unless it says otherwise, and
// declines it whole by throwing the reason.
class ProposalContext : public PrepareContext {
 public:
  ProposalContext(const TenonCall* call, int32_t* parts) : PrepareContext(call), parts_(parts) {}

  // Leaves one node of the body to the next provider.
  void Decline(size_t node) const { Assign(node, TENON_DECLINED); }
  // Puts one node of the body into a subgraph with the others that get this number. All start at 0.
  void Assign(size_t node, int32_t part) const {
    Require(node < body_count(), "the subgraph has no node ", node);
    parts_[node] = part;
  }

 private:
  int32_t* parts_;
};

// A node in a run, with its outputs shaped and allocated.
class KernelContext : public Context {
 public:
  using Context::Context;

  // Empty for an operand that is left out.
  template <class T>
  std::span<const T> Input(size_t index) const {
    return input(index) ? input(index).As<const T>() : std::span<const T>();
  }
  template <class T>
  std::span<T> Output(size_t index) const {
    return output(index) ? output(index).As<T>() : std::span<T>();
  }

  template <class T>
  T& run_state() const {
    return *static_cast<T*>(call()->run);
  }

  bool is_timed() const { return (call()->flags & TENON_IS_TIMED) != 0; }
  void ReportTime(size_t node, int64_t start, int64_t end) const {
    call()->host->report_time(call(), node, start, end);
  }
};

// A prepared node. What `run` captures is shared by concurrent runs.
struct Kernel {
  std::function<void(KernelContext&)> run;
  std::array<uint32_t, 5> in_place{};  // Bit i of item o: output o may overwrite input i.
  std::string note{};                  // What was chosen, for `tenon inspect`.
  uint32_t spare_inputs = 0;           // These two are for caches that grow; see TenonKernel.
  std::array<uint32_t, 5> extends{};
  uint32_t lenient_inputs = 0;  // Bit i: the bools of input i may be any bytes; see TenonKernel.
};

struct OpsetRange {
  int32_t first = 1;
  int32_t last = INT32_MAX;
};

// One entry of a provider's table. TenonKernelDef describes the fields. Set `run`, or set `prepare`
// if the kernel has work to do once, such as packing weights.
struct KernelDef {
  const char* domain = kOnnxDomain;
  const char* op = "";
  OpsetRange opsets{};
  TypeSet types{};
  void (*run)(KernelContext&) = nullptr;
  Kernel (*prepare)(PrepareContext&) = nullptr;
  void (*check)(PrepareContext&) = nullptr;  // Declines by throwing the reason.
  void (*infer)(Context&) = nullptr;
  uint32_t shape_inputs = 0;
  uint32_t kinds = 0;
  uint32_t sparse_inputs = 0;
  uint32_t narrow_inputs = 0;
};

// Runs the body of a C callback, and turns what it throws into the error to return.
template <class Body>
TenonError* Guard(const TenonCall* call, const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Context::HostError& failure) {
    return failure.error;
  } catch (const Error& error) {
    return call->host->error(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return call->host->error(TENON_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return call->host->error(TENON_PROVIDER_ERROR, error.what());
  } catch (...) {
    return call->host->error(TENON_PROVIDER_ERROR, "the provider threw an unknown exception");
  }
}

namespace detail {

inline void Export(Kernel kernel, TenonKernel* result) {
  std::ranges::copy(kernel.in_place, result->in_place);
  if (result->size > offsetof(TenonKernel, lenient_inputs)) {
    result->lenient_inputs = kernel.lenient_inputs;
    result->spare_inputs = kernel.spare_inputs;
    std::ranges::copy(kernel.extends, result->extends);
  }
  auto* kept = new Kernel(std::move(kernel));
  result->state = kept;
  result->note = kept->note.c_str();
  result->destroy = [](void* state) { delete static_cast<Kernel*>(state); };
  result->run = [](const void* state, const TenonCall* call) {
    KernelContext context(call);
    return Guard(call, [&] { static_cast<const Kernel*>(state)->run(context); });
  };
}

inline TenonError* Check(const void* user, const TenonCall* call) {
  const auto& def = *static_cast<const KernelDef*>(user);
  PrepareContext context(call);
  return def.check == nullptr ? nullptr : Guard(call, [&] { def.check(context); });
}

inline TenonError* Prepare(const void* user, const TenonCall* call, TenonKernel* result) {
  const auto& def = *static_cast<const KernelDef*>(user);
  PrepareContext context(call);
  return Guard(call, [&] {
    Require(def.prepare != nullptr || def.run != nullptr, "the kernel has neither run nor prepare");
    Export(def.prepare != nullptr ? def.prepare(context) : Kernel{def.run}, result);
  });
}

inline TenonError* Infer(const void* user, const TenonCall* call) {
  Context context(call);
  return Guard(call, [&] { static_cast<const KernelDef*>(user)->infer(context); });
}

template <const auto& kKernels>
inline constexpr auto kTable = [] {
  std::array<TenonKernelDef, std::size(kKernels)> table{};
  for (size_t i = 0; i < table.size(); ++i) {
    const KernelDef& def = std::data(kKernels)[i];
    table[i] = {.domain = def.domain,
                .op = def.op,
                .first_opset = def.opsets.first,
                .last_opset = def.opsets.last,
                .types = def.types.bits,
                .kinds = def.kinds,
                .shape_inputs = def.shape_inputs,
                .user = &def,
                .check = Check,
                .prepare = Prepare,
                .infer = def.infer != nullptr ? Infer : nullptr,
                .sparse_inputs = def.sparse_inputs,
                .narrow_inputs = def.narrow_inputs};
  }
  return table;
}();

}  // namespace detail

// For TenonProviderDef.compile.
template <Kernel (*kCompile)(PrepareContext&)>
TenonError* CompileWith(const TenonCall* call, TenonKernel* result) {
  PrepareContext context(call);
  return Guard(call, [&] { detail::Export(kCompile(context), result); });
}

// For TenonProviderDef.choose.
template <void (*kChoose)(ProposalContext&)>
TenonError* ChooseWith(const TenonCall* call, int32_t* parts) {
  ProposalContext context(call, parts);
  return Guard(call, [&] { kChoose(context); });
}

// The options that a session gives its provider.
class Options {
 public:
  explicit Options(std::span<const TenonEntry> entries, uint32_t call_flags = 0)
      : entries_(entries), call_flags_(call_flags) {}

  // Whether the session only makes a saved plan, so that it needs no device.
  bool is_compile_only() const { return (call_flags_ & TENON_COMPILE_ONLY) != 0; }

  std::string_view Get(std::string_view name, std::string_view fallback = "") const {
    for (const TenonEntry& entry : entries_) {
      if (entry.key == name) fallback = entry.value;
    }
    return fallback;
  }

  // Which of its possible values an option has. The first is the default.
  size_t Choose(std::string_view name, std::initializer_list<std::string_view> values) const {
    const std::string_view value = Get(name, *values.begin());
    std::string list;
    for (const std::string_view& each : values) {
      if (each == value) return &each - values.begin();
      list += Text(list.empty() ? "" : &each + 1 == values.end() ? " or " : ", ", each);
    }
    Fail(TENON_INVALID_ARGUMENT, name, " is ", list, ", not \"", value, "\"");
  }

 private:
  std::span<const TenonEntry> entries_;
  uint32_t call_flags_;
};

// For TenonProviderDef.create and .destroy: each session has a State, made from its Options.
template <class State>
TenonError* CreateWith(const TenonCall* call, const TenonEntry* options, size_t count,
                       void** state) {
  return Guard(call, [&] { *state = new State(Options({options, count}, call->flags)); });
}
template <class State>
void DestroyWith(void* state) {
  delete static_cast<State*>(state);
}

// For TenonProviderDef.device, from these members of that State:
//   void* Allocate(size_t bytes);
//   void Release(void* handle) noexcept;
//   void Upload(void* handle, const void* source, size_t bytes);
//   void Download(void* target, void* handle, size_t bytes);
template <class State>
inline constexpr TenonDevice kDeviceOf = {
    .size = sizeof(TenonDevice),
    .allocate =
        [](const TenonCall* call, size_t bytes, void** handle) {
          return Guard(call, [&] { *handle = Context(call).provider<State>().Allocate(bytes); });
        },
    .release = [](void* state, void* handle) { static_cast<State*>(state)->Release(handle); },
    .upload =
        [](const TenonCall* call, void* handle, const void* source, size_t bytes) {
          return Guard(call,
                       [&] { Context(call).provider<State>().Upload(handle, source, bytes); });
        },
    .download =
        [](const TenonCall* call, void* target, void* handle, size_t bytes) {
          return Guard(call,
                       [&] { Context(call).provider<State>().Download(target, handle, bytes); });
        },
};

// A provider's definition: its name, its kernels, and the optional fields set in `rest`.
template <const auto& kKernels>
constexpr TenonProviderDef DefineProvider(const char* name, TenonProviderDef rest = {}) {
  rest.size = sizeof(TenonProviderDef);
  rest.abi_version = TENON_ABI_VERSION;
  rest.name = name;
  rest.kernels = detail::kTable<kKernels>.data();
  rest.kernel_count = std::size(kKernels);
  rest.kernel_size = sizeof(TenonKernelDef);
  return rest;
}

}  // namespace tenon

// Exports a provider. Optional fields of TenonProviderDef may follow, in its order.
#define TENON_PROVIDER(name, kernels, ...)                                                        \
  extern "C" TENON_EXPORT const TenonProviderDef* TenonProviderEntry(uint32_t host_abi_version) { \
    static constexpr TenonProviderDef kDefinition =                                               \
        ::tenon::DefineProvider<kernels>(name, {__VA_ARGS__});                                    \
    return host_abi_version >= TENON_ABI_VERSION ? &kDefinition : nullptr;                        \
  }                                                                                               \
  static_assert(true)

#endif  // TENON_PROVIDER_HPP_
