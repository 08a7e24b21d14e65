#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "drop_in/key_values.h"
#include "drop_in/session.h"
#include "drop_in/values.h"

struct OrtRunOptions {
  // Asynchronous runs share the flag, so that it outlives these options.
  std::shared_ptr<std::atomic<bool>> terminate = std::make_shared<std::atomic<bool>>();
  int log_verbosity = 0;
  int log_severity = -1;
  std::string tag;
  tenon::drop_in::Settings config;
};

namespace tenon::drop_in {

// The arguments of OrtApi::Run.
struct RunRequest {
  std::span<const char* const> input_names;
  std::span<const OrtValue* const> inputs;
  std::span<const char* const> output_names;
  // A value here receives its output. In the place of null, a successful run puts a new value.
  std::span<OrtValue*> outputs;
};

// Checks those arguments for nulls.
RunRequest ReadRequest(const char* const* input_names, const OrtValue* const* inputs,
                       size_t input_count, const char* const* output_names, size_t output_count,
                       OrtValue** outputs);

// `options` may be null.
void Run(const OpenModel& model, const OrtRunOptions* options, const RunRequest& request);

// Names with values, in the order in which they were first set. It keeps the values' data alive.
class NamedValues {
 public:
  // `value` may be null.
  void Set(std::string_view name, const OrtValue* value);
  void Clear() { entries_.clear(); }

  // These point into this object, until it changes.
  std::vector<const char*> Names() const;
  std::vector<OrtValue*> Values() const;

 private:
  struct Entry {
    std::string name;
    std::unique_ptr<OrtValue> value;
  };
  std::vector<Entry> entries_;
};

}  // namespace tenon::drop_in
