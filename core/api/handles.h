// What stands behind the opaque types of tenon.h.

#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "core/api/description.h"
#include "core/api/session.h"
#include "tenon/tenon.h"

struct TenonRuntime {
  std::shared_ptr<tenon::core::Runtime> runtime;
};

struct TenonSession {
  std::shared_ptr<const tenon::core::Session> session;
  tenon::core::Description description;
};

struct TenonValue {
  // Marks the tensor as being in a provider's memory, and keeps that provider's session alive.
  void PutOn(const tenon::core::Provider* provider,
             const std::shared_ptr<const tenon::core::Session>& owner) {
    device = {owner, provider};
    tensor.set_flag(TENON_ON_DEVICE, true);
  }

  std::shared_ptr<const tenon::core::Provider> device;
  tenon::core::Tensor tensor;
  std::string name{};
  std::atomic<int> references = 1;
};

namespace tenon::core {

inline const std::shared_ptr<Runtime>& RuntimeOf(const TenonRuntime* handle) {
  return handle != nullptr ? handle->runtime : Runtime::OfProcess();
}

}  // namespace tenon::core
