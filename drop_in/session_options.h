#pragma once

#include <optional>
#include <string>
#include <vector>

#include "drop_in/entry.h"
#include "drop_in/key_values.h"
#include "drop_in/values.h"

struct OrtSessionOptions {
  // Chooses a provider by Tenon's name or by ONNX Runtime's, with those settings that it knows.
  void Append(std::string_view provider, const tenon::drop_in::Settings& settings);

  tenon::SessionOptions own;
  std::vector<OrtValue> initializers;  // These keep the data of `own.initializers` alive.
  bool has_own_threads = true;
  std::optional<std::string> profile_prefix;
  std::string optimized_model_path;
  tenon::drop_in::Settings config;
  std::vector<const OrtCustomOpDomain*> domains;

  // These override the environment's.
  std::string log_id;
  int log_severity = -1;
  OrtLoggingFunction log_function = nullptr;
  void* log_parameter = nullptr;
};
