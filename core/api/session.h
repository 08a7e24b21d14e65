#pragma once

#include <memory>
#include <string>

#include "core/base/memory_budget.h"
#include "core/compiler/import/import.h"
#include "core/executor/executor.h"
#include "core/host/providers.h"

namespace tenon::core {

// Joins the compiler and the executor. This is the place to start reading the core.
class Session {
 public:
  // Sets up the providers.
  Session(std::shared_ptr<Runtime> runtime, const TenonSessionOptions& options);

  // Compiles a model into a plan, and prepares the plan for running. Call this once.
  void Load(const ModelSource& source, const TenonSessionOptions& options);

  const Executor& executor() const { return *executor_; }
  void Log(const std::string& message) const { runtime_->Log(message.c_str()); }

 private:
  std::shared_ptr<Runtime> runtime_;
  MemoryBudget budget_;
  Providers providers_;
  std::unique_ptr<const Executor> executor_;
};

}  // namespace tenon::core
