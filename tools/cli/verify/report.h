// Collects the outcomes of `tenon verify`, and prints them as text or JSON.

#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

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

  // Changes "passed" to "skipped" if the provider under test ran no node of the case. The reason is
  // then made of the provider's refusals.
  void SkipUnlessItRan(Outcome& outcome) const;

  // Returns whether no earlier case of the group had this status and a reason of this kind. Reasons
  // are of one kind if they differ only in their numbers.
  bool IsNew(const std::string& group, const Outcome& outcome) const;

  // Records a case. To keep the text short, a failure or a skip is printed only if it is new.
  void Add(const std::string& name, const std::string& group, const Outcome& outcome,
           const std::filesystem::path& saved_as = {});

  // Prints the provider's commonest reasons, any advice and the totals. Returns the exit status.
  int Finish(std::string_view advice = "");

 private:
  // One kind of reason for which the provider declined cases.
  struct Tally {
    std::string reason;  // As the first of those cases gave it.
    std::string first_case;
    int cases = 0;
  };

  std::vector<Tally> CommonestReasons() const;

  bool is_json_;
  const TenonProviderDef* provider_ = nullptr;
  int ran_ = 0;  // The number of cases in which `provider_` ran a node.
  std::map<std::string, int> counts_;
  std::set<std::string> printed_;
  std::map<std::string, Tally> declined_;
  Json cases_ = Json::array();
};

}  // namespace tenon::cli
