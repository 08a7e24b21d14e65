// What stands behind the opaque types of tenon.h.

#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "core/api/description.h"
#include "core/runtime/session.h"
#include "tenon/tenon.h"

struct TenonRuntime {
  std::shared_ptr<tenon::core::Runtime> runtime;
};

struct TenonSession {
  std::unique_ptr<const tenon::core::Session> session;
  tenon::core::Description description;
};

struct TenonValue {
  tenon::core::Tensor tensor;
  std::string name{};
  std::atomic<int> references = 1;
};

namespace tenon::core {

inline const std::shared_ptr<Runtime>& RuntimeOf(const TenonRuntime* handle) {
  return handle != nullptr ? handle->runtime : Runtime::OfProcess();
}

}  // namespace tenon::core
