#include "core/api/session.h"

#include <utility>

#include "core/compiler/compile.h"

namespace tenon::core {

Session::Session(std::shared_ptr<Runtime> runtime, const TenonSessionOptions& options)
    : runtime_(std::move(runtime)), budget_(options.memory_limit), providers_(*runtime_, options) {}

void Session::Load(const ModelSource& source, const TenonSessionOptions& options) {
  MemoryBudget::Scope scope(budget_);
  Plan plan = Compile(source, providers_, options);
  const bool is_model_lent = (options.flags & TENON_LEND_MODEL) != 0;
  BlameModel([&] {
    executor_ = std::make_unique<Executor>(std::move(plan), providers_, budget_, is_model_lent);
  });
  scope.Keep();
}

}  // namespace tenon::core
