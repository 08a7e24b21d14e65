#include "tools/cli/verify/in_child.h"

#include <span>
#include <string>

#include "tools/cli/common/reporting.h"
#include "tools/cli/common/subprocess.h"

namespace tenon::cli {
namespace {

constexpr int kSecondsForACase = 600;

}  // namespace

// A session starts its providers before it parses the model. So if opening an empty model fails
// only because the model is invalid, the providers have started.
void RequireProvidersStart(const SessionOptions& options) {
  const auto start = [&]() -> std::string {
    try {
      const Session session(std::span<const std::byte>(), options);
    } catch (const Error& error) {
      if (error.code() != TENON_INVALID_MODEL) return error.what();
    }
    return "started";
  };
  const std::string answer = InChildProcess(start, kSecondsForACase);
  if (answer != "started") Fail(TENON_PROVIDER_ERROR, answer);
}

Outcome RunCaseInChild(const std::filesystem::path& folder, const CaseOptions& options) {
  const auto run = [&] {
    const auto [status, reason, providers, refusals] = RunCase(folder, options);
    Json json = Json::array({status, reason, providers, Json::array()});
    for (const auto& [op, why] : refusals) json[3].push_back(Json::array({op, why}));
    return Dump(json);
  };
  try {
    const Json json = Json::parse(InChildProcess(run, kSecondsForACase));
    Outcome outcome = {json[0], json[1], json[2]};
    for (const Json& refusal : json[3]) outcome.refusals.push_back({refusal[0], refusal[1]});
    return outcome;
  } catch (const Error& error) {
    return {"failed", error.what()};
  }
}

}  // namespace tenon::cli
