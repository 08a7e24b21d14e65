// Translates between a session's options and the settings that a saved plan records.

#pragma once

#include <string>
#include <vector>

#include "core/host/providers.h"
#include "core/plan/recipe.h"
#include "tenon/tenon.h"

namespace tenon::core {

using Settings = std::vector<PlanSetting>;

// The settings that these options ask for, without their providers.
Settings ModelSettings(const TenonSessionOptions& options);

// All the settings of a session, with the providers that it has made from those options.
Settings SessionSettings(const TenonSessionOptions& options, const Providers& providers);

// The `tenon compile` command with these settings. It is quoted for a shell.
std::string CompileCommand(const Settings& settings, const std::string& model,
                           const std::string& plan);

// The caller's options, in which a plan's settings fill in what the caller has left open.
class PlanOptions {
 public:
  enum class Use : uint8_t { kRunning, kCompilingAgain };

  // `given` and `settings` must outlive this.
  PlanOptions(Runtime& runtime, const TenonSessionOptions& given, const Settings& settings,
              Use use);
  PlanOptions(const PlanOptions&) = delete;
  PlanOptions& operator=(const PlanOptions&) = delete;

  const TenonSessionOptions& get() const { return options_; }

 private:
  void ChooseProviders(Runtime& runtime, const Settings& settings, Use use);
  void AddModelSettings(const Settings& settings);

  TenonSessionOptions options_;
  std::vector<TenonProviderChoice> providers_;
  std::vector<TenonEntry> entries_;
  std::vector<TenonInputShape> shapes_;
  std::vector<TenonDimension> dimensions_;
  std::vector<const char*> extra_outputs_;
  std::vector<const char*> disabled_rewrites_;
};

// Fails unless the plan was made with all that the options ask for, and with these providers.
void RequirePlanFits(const Settings& settings, const TenonSessionOptions& given,
                     const Providers& providers);

}  // namespace tenon::core
