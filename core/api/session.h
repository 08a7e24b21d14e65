#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/base/memory_budget.h"
#include "core/compiler/import/import.h"
#include "core/executor/executor.h"
#include "core/host/providers.h"
#include "core/plan/plan_file.h"

namespace tenon::core {

// Joins the compiler and the executor. This is the place to start reading the core.
class Session {
 public:
  // Opens a model or a saved plan.
  static std::unique_ptr<Session> Open(const std::shared_ptr<Runtime>& runtime,
                                       const ModelSource& source,
                                       const TenonSessionOptions& options);

  // Compiles a model and prepares its kernels, and saves the result instead of running it.
  static void Save(const std::shared_ptr<Runtime>& runtime, const ModelSource& source,
                   const TenonSessionOptions& options, const std::string& path);

  // Sets up the providers. `purpose` is 0, TENON_COMPILE_ONLY or TENON_FROM_PLAN.
  Session(std::shared_ptr<Runtime> runtime, const TenonSessionOptions& options, uint32_t purpose);

  const Executor& executor() const { return *executor_; }
  void Log(const std::string& message) const { runtime_->Log(message.c_str()); }

 private:
  // Compiles a model into a plan, and prepares that.
  void Load(const ModelSource& source, const TenonSessionOptions& options);
  void Prepare(Plan plan, const TenonSessionOptions& options);
  void Warn(const std::string& message, const TenonSessionOptions& options) const;

  static std::unique_ptr<Session> OpenPlan(const std::shared_ptr<Runtime>& runtime,
                                           const ModelSource& source,
                                           const TenonSessionOptions& options);

  std::shared_ptr<Runtime> runtime_;
  MemoryBudget budget_;
  Providers providers_;
  std::unique_ptr<const Executor> executor_;
};

}  // namespace tenon::core
