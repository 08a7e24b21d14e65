#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "drop_in/custom_op_provider.h"
#include "drop_in/environment.h"
#include "drop_in/profile.h"

namespace tenon::drop_in {

// An open model. Bindings and asynchronous runs share it with the OrtSession.
struct OpenModel {
  // Writes the profile, if the program has not.
  ~OpenModel();

  std::unique_ptr<const CustomOpProvider> custom_ops;
  std::unique_ptr<const Session> session;
  // ONNX Runtime lists the inputs that have a default apart from the others.
  std::vector<Port> required_inputs;
  std::vector<Port> overridable_inputs;
  std::unique_ptr<Profile> profile;
  OrtLogger logger;
};

}  // namespace tenon::drop_in

struct OrtSession {
  std::shared_ptr<const tenon::drop_in::OpenModel> model;
};
