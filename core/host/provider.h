// The host's view of a provider: asking it about nodes, preparing kernels, and using its device.

#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/host/call.h"
#include "core/host/compile_cache.h"
#include "core/host/runtime.h"
#include "core/schema/operation.h"

namespace tenon::core {

// One mask for each of a kernel's first outputs. Bit i says that the output may overwrite input i.
using InPlace = std::array<uint32_t, 5>;

// A node that its provider has prepared to run.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const TenonKernel& kernel, const ProviderLibrary& library);

  const InPlace& in_place() const { return in_place_; }
  const InPlace& extends() const { return extends_; }
  bool TakesSpareRoom(size_t input) const {
    return input < 32 && ((spare_inputs_ >> input) & 1) != 0;
  }
  bool IsLenient(size_t input) const { return input < 32 && ((lenient_inputs_ >> input) & 1) != 0; }
  const char* note() const { return note_; }
  void Run(const Call& call) const;

 private:
  struct Destroyer {
    void operator()(void* state) const {
      if (destroy != nullptr && !library->IsInherited()) destroy(state);
    }

    void (*destroy)(void*);
    const ProviderLibrary* library;
  };

  std::unique_ptr<void, Destroyer> state_{nullptr, {}};
  decltype(TenonKernel::run) run_ = nullptr;
  InPlace in_place_{};
  InPlace extends_{};
  uint32_t spare_inputs_ = 0;
  uint32_t lenient_inputs_ = 0;
  const char* note_ = "";
};

// One session's instance of a provider.
class Provider {
 public:
  Provider(Runtime& runtime, const ProviderLibrary& library, int threads,
           std::span<const TenonEntry> options, const char* cache_folder, uint32_t purpose);
  Provider(const Provider&) = delete;
  Provider& operator=(const Provider&) = delete;
  ~Provider();

  const char* name() const { return def_.name; }
  bool has_device() const { return def_.device != nullptr; }
  bool compiles_subgraphs() const { return def_.compile != nullptr; }
  bool chooses_subgraphs() const { return compiles_subgraphs() && def_.choose != nullptr; }
  bool Has(uint32_t flag) const { return (def_.flags & flag) != 0; }
  // These two are empty if the provider does not say.
  const char* version() const { return def_.version != nullptr ? def_.version : ""; }
  const char* devices() const;
  std::span<const TenonKernelDef> kernels() const { return library_.kernels(); }
  uint32_t call_flags() const { return call_flags_; }
  TenonTarget Target() const;
  Runtime& runtime() const { return runtime_; }
  int threads() const { return threads_; }
  void* state() const { return state_; }
  const CompileCache& cache() const { return cache_; }

  // Whether the provider's table names the operator at all, for any opset or type.
  bool Lists(const Operation& operation) const;

  // The record of an operator that this provider defines itself, or null.
  const Schema* FindCustomSchema(const Operation& operation) const;

  // Returns why the provider does not take a node, or nothing if it does.
  std::optional<std::string> Decline(const BoundNode& node) const;

  // Proposes a subgraph; see TenonProviderDef.choose. Returns the reason if it declines all of it.
  std::optional<std::string> Choose(const BoundNode& subgraph, std::span<int32_t> parts) const;

  // Prepares the call's node, which is one that the provider takes, or a subgraph of such nodes.
  Kernel Prepare(const Call& call) const;

  // Creates the provider's state for one run. The run ends when the last owner drops the state.
  std::shared_ptr<void> StartRun() const;

  // These use the provider's device. `run` is the state from StartRun, or null outside a run.
  Storage Allocate(size_t bytes, void* run) const;
  void Upload(const Tensor& source, const Tensor& target, void* run) const;
  void Download(const Tensor& source, const Tensor& target, void* run) const;
  // Copies a tensor from the device to the host's memory, outside any run.
  Tensor Fetch(const Tensor& source) const;
  void Wait(void* run) const;

 private:
  struct CustomSchema : Schema {
    const Provider* provider;
    const TenonKernelDef* kernel;
  };

  friend class Kernel;

  // Calls into the provider, and throws what it returns or lets escape.
  void Invoke(absl::FunctionRef<TenonError*()> callback) const;
  void RequireTasksFinished(const Call& call) const;

  // Calls a function that declines by returning an error, and returns that error's message.
  std::optional<std::string> Ask(const Call& call, absl::FunctionRef<TenonError*()> question) const;

  // The shape rule of every CustomSchema, which calls the provider's `infer`.
  static void InferCustom(ShapeContext& context);
  // Returns the table's entry that takes the node. If there is none, this sets `reason`.
  const TenonKernelDef* FindKernel(const BoundNode& bound, std::string& reason) const;

  Runtime& runtime_;
  const ProviderLibrary& library_;
  const TenonProviderDef& def_;
  int threads_;
  void* state_ = nullptr;
  CompileCache cache_;
  uint32_t call_flags_;
  std::deque<CustomSchema> custom_schemas_;
};

}  // namespace tenon::core
