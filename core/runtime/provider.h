#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/graph/bound_node.h"
#include "core/ops/rule.h"
#include "core/runtime/call.h"
#include "core/runtime/compile_cache.h"
#include "core/runtime/runtime.h"

namespace tenon::core {

// For each of the first outputs, bit i: it may take the memory of input i.
using InPlace = std::array<uint32_t, 5>;

// A prepared node.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const TenonKernel& kernel, const ProviderLibrary& library);

  const InPlace& in_place() const { return in_place_; }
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
  const char* note_ = "";
};

// One session's instance of a provider.
class Provider {
 public:
  Provider(Runtime& runtime, const ProviderLibrary& library, int threads,
           std::span<const TenonEntry> options, const char* cache_folder);
  Provider(const Provider&) = delete;
  Provider& operator=(const Provider&) = delete;
  ~Provider();

  const char* name() const { return def_.name; }
  bool has_device() const { return def_.device != nullptr; }
  bool compiles_subgraphs() const { return def_.compile != nullptr; }
  Runtime& runtime() const { return runtime_; }
  int threads() const { return threads_; }
  void* state() const { return state_; }
  const CompileCache& cache() const { return cache_; }

  // Whether its table names the node's operator at all.
  bool Lists(const Node& node) const;

  // The rule of an operator that this provider defines, or null.
  const Rule* FindRule(const Node& node) const;

  // Why it does not take a node, or nothing if it does.
  std::optional<std::string> Decline(const BoundNode& node) const;

  // For a node that it takes, or a subgraph of them.
  Kernel Prepare(const Call& call) const;

  // The state of one run, which ends when the last owner lets go.
  std::shared_ptr<void> StartRun() const;

  Storage Allocate(size_t bytes, void* run) const;
  void Upload(const Tensor& source, const Tensor& target, void* run) const;
  void Download(const Tensor& source, const Tensor& target, void* run) const;
  // A copy in the host's memory, outside any run.
  Tensor Fetch(const Tensor& source) const;
  void Wait(void* run) const;

 private:
  struct CustomRule : Rule {
    const Provider* provider;
    const TenonKernelDef* kernel;
  };

  friend class Kernel;

  // Calls into the provider, and throws what it returns or lets escape.
  void Invoke(absl::FunctionRef<TenonError*()> callback) const;
  void RequireTasksFinished(const Call& call) const;

  static void InferCustom(RuleContext& context);
  const TenonKernelDef* FindKernel(const BoundNode& bound, std::string& reason) const;

  Runtime& runtime_;
  const ProviderLibrary& library_;
  const TenonProviderDef& def_;
  int threads_;
  void* state_ = nullptr;
  CompileCache cache_;
  std::deque<CustomRule> rules_;
};

}  // namespace tenon::core
