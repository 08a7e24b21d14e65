#pragma once

#include <map>
#include <string>

#include "tools/cli/commands.h"
#include "tools/cli/common/reporting.h"
#include "tools/cli/verify/run_case.h"

namespace tenon::cli {

// What `tenon verify` prints.
class Report {
 public:
  // Fails if a chosen provider cannot start.
  explicit Report(const Arguments& arguments);

  // The first chosen provider, if any.
  const TenonProviderDef* provider() const { return provider_; }

  // Turns a pass in which that provider took no part into a skip.
  void SkipUnlessItRan(Outcome& outcome) const;

  // Of the cases of one `group` with the same status, only the first is printed.
  void Add(const std::string& name, const std::string& group, const Outcome& outcome);

  // Returns the exit status.
  int Finish();

 private:
  bool is_json_;
  const TenonProviderDef* provider_ = nullptr;
  int ran_ = 0;
  std::map<std::string, int> counts_;
  std::set<std::string> printed_;
  Json cases_ = Json::array();
};

}  // namespace tenon::cli
