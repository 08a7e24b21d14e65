#include "tools/cli/verify/report.h"

#include <iostream>

namespace tenon::cli {

Report::Report(const Arguments& arguments) : is_json_(arguments.json) {
  const SessionOptions& options = arguments.session;
  if (options.providers.empty()) return;
  RequireProvidersStart(options);
  const auto keep = [](void* user, const char*, const TenonProviderDef* def, const char*) {
    static_cast<Report*>(user)->provider_ = def;
  };
  detail::ThrowIfFailed(TenonRuntimeVisitProviders(options.runtime.get(),
                                                   options.providers[0].name.c_str(), keep, this));
}

void Report::SkipUnlessItRan(Outcome& outcome) const {
  if (provider_ == nullptr || outcome.status != "passed" ||
      outcome.providers.contains(provider_->name)) {
    return;
  }
  outcome.status = "skipped";
  outcome.reason = Text("nothing ran on ", provider_->name, outcome.refusals);
}

void Report::Add(const std::string& name, const std::string& group, const Outcome& outcome) {
  ++counts_[outcome.status];
  if (provider_ != nullptr && outcome.providers.contains(provider_->name)) ++ran_;
  cases_.push_back({{"case", name},
                    {"status", outcome.status},
                    {"reason", outcome.reason},
                    {"providers", outcome.providers}});
  if (is_json_ || outcome.status == "passed" || !printed_.insert(outcome.status + group).second) {
    return;
  }
  std::cout << (outcome.status == "failed" ? "FAIL " : "SKIP ")
            << (outcome.reason.starts_with(name) ? "" : name + ": ") << outcome.reason << '\n'
            << std::flush;
}

int Report::Finish() {
  const int passed = counts_["passed"];
  const int failed = counts_["failed"];
  const int skipped = counts_["skipped"];
  Json json = {{"cases", cases_}, {"passed", passed}, {"failed", failed}, {"skipped", skipped}};
  std::string text;
  if (provider_ != nullptr) {
    json["ran"] = ran_;
    text = Text(ran_, " of ", cases_.size(), " cases ran on ", provider_->name,
                ran_ == 0 ? ", which is a failure\n" : "\n");
  }
  std::cout << (is_json_
                    ? Dump(json)
                    : Text(text, passed, " passed, ", failed, " failed, ", skipped, " skipped\n"));
  return failed == 0 && passed > 0 && (provider_ == nullptr || ran_ > 0) ? 0 : 1;
}

}  // namespace tenon::cli
