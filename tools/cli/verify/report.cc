#include "tools/cli/verify/report.h"

#include <algorithm>
#include <functional>
#include <iostream>
#include <utility>

#include "tools/cli/verify/in_child.h"

namespace tenon::cli {
namespace {

constexpr size_t kMostReasonsPrinted = 10;

// Removes the numbers and shapes from a reason, so that "found [2, 3]" and "found [7]" are equal.
std::string KindOf(std::string reason) {
  std::erase_if(reason, [](char letter) {
    return std::string_view("0123456789+-.,? ").find(letter) != std::string_view::npos;
  });
  return reason;
}

// That a provider lacks an operator says less than why it declines one that it has.
std::vector<Refusal> TellingRefusals(const std::vector<Refusal>& all) {
  std::vector<Refusal> own = all;
  std::erase_if(own, [](const Refusal& refusal) { return refusal.reason == "no kernel"; });
  if (own.empty() && !all.empty()) own.push_back(all[0]);
  return own;
}

}  // namespace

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
  outcome.reason = Text("nothing ran on ", provider_->name);
  for (const char* joint = ", which declined ";
       const auto& [op, reason] : TellingRefusals(outcome.refusals)) {
    outcome.reason +=
        Text(std::exchange(joint, "; and "), op.empty() ? "a node" : op, ": ", reason);
  }
}

bool Report::IsNew(const std::string& group, const Outcome& outcome) const {
  return !printed_.contains(outcome.status + group + KindOf(outcome.reason));
}

void Report::Add(const std::string& name, const std::string& group, const Outcome& outcome,
                 const std::filesystem::path& saved_as) {
  ++counts_[outcome.status];
  if (provider_ != nullptr && outcome.providers.contains(provider_->name)) ++ran_;
  const std::string reason =
      saved_as.empty() ? outcome.reason : Text(outcome.reason, "\n  saved as ", saved_as.native());
  Json refusals = Json::array();
  for (const Refusal& refusal : outcome.refusals) {
    refusals.push_back({{"op", refusal.op}, {"reason", refusal.reason}});
  }
  cases_.push_back({{"case", name},
                    {"status", outcome.status},
                    {"reason", reason},
                    {"providers", outcome.providers},
                    {"refusals", refusals}});
  if (outcome.status == "passed") return;

  if (outcome.status == "skipped") {
    std::set<std::string> kinds;
    for (const Refusal& refusal : TellingRefusals(outcome.refusals)) {
      const auto [kind, is_first] = kinds.insert(KindOf(refusal.reason));
      if (is_first) ++declined_.emplace(*kind, Tally{refusal.reason, name}).first->second.cases;
    }
  }
  if (!printed_.insert(outcome.status + group + KindOf(outcome.reason)).second || is_json_) return;
  std::cout << (outcome.status == "failed" ? "FAIL " : "SKIP ")
            << (reason.starts_with(name) ? "" : name + ": ") << reason << '\n'
            << std::flush;
}

std::vector<Report::Tally> Report::CommonestReasons() const {
  std::vector<Tally> tallies;
  tallies.reserve(declined_.size());
  for (const auto& [kind, tally] : declined_) tallies.push_back(tally);
  std::ranges::stable_sort(tallies, std::greater(), &Tally::cases);
  return tallies;
}

int Report::Finish(std::string_view advice) {
  const int passed = counts_["passed"];
  const int failed = counts_["failed"];
  const int skipped = counts_["skipped"];
  Json json = {{"cases", cases_}, {"passed", passed}, {"failed", failed}, {"skipped", skipped}};
  std::string text;
  if (provider_ != nullptr) {
    json["ran"] = ran_;
    json["declined"] = Json::array();
    if (!declined_.empty()) text = Text("\nWhy ", provider_->name, " declined cases:\n");
    for (const auto& [reason, first_case, cases] : CommonestReasons()) {
      json["declined"].push_back({{"reason", reason}, {"cases", cases}, {"first", first_case}});
      if (json["declined"].size() > kMostReasonsPrinted) continue;
      text += Text("  ", cases, " like ", first_case, ": ", reason, "\n");
    }
    text += Text(advice, ran_, " of ", cases_.size(), " cases ran on ", provider_->name,
                 ran_ == 0 ? ", which is a failure\n" : "\n");
  }
  std::cout << (is_json_
                    ? Dump(json)
                    : Text(text, passed, " passed, ", failed, " failed, ", skipped, " skipped\n"));
  return failed == 0 && passed > 0 && (provider_ == nullptr || ran_ > 0) ? 0 : 1;
}

}  // namespace tenon::cli
