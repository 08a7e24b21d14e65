// Collects the outcomes of `tenon verify`, and prints them as text or JSON.

#pragma once

#include <map>
#include <set>
#include <string>

#include "tools/cli/commands.h"
#include "tools/cli/common/reporting.h"
#include "tools/cli/verify/run_case.h"

namespace tenon::cli {

class Report {
 public:
  // Throws if a chosen provider cannot start.
  explicit Report(const Arguments& arguments);

  // Returns the provider under test, which is the first one chosen, or null if none was chosen.
  const TenonProviderDef* provider() const { return provider_; }

  // Changes "passed" to "skipped" if the provider under test ran no node of the case.
  void SkipUnlessItRan(Outcome& outcome) const;

  // Records a case. To keep the text short, only the first failure and the first skip of each
  // `group` are printed.
  void Add(const std::string& name, const std::string& group, const Outcome& outcome);

  // Prints the totals, and returns the exit status.
  int Finish();

 private:
  bool is_json_;
  const TenonProviderDef* provider_ = nullptr;
  int ran_ = 0;  // The number of cases in which `provider_` ran a node.
  std::map<std::string, int> counts_;
  std::set<std::string> printed_;
  Json cases_ = Json::array();
};

}  // namespace tenon::cli
