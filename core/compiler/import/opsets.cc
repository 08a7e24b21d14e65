#include "core/compiler/import/opsets.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/schema/signature.h"
#include "tenon/node.hpp"

namespace tenon::core {
namespace {

// Nothing for a domain that only a provider can know.
std::optional<int> NewestOpset(std::string_view domain) {
  constexpr std::pair<std::string_view, int> kNewest[] = {
      {kOnnxDomain, kLatestOpset}, {kMlDomain, 5},    {kPreviewDomain, 1},
      {kMicrosoftDomain, 1},       {kTenonDomain, 1}, {kTrainingDomain, 1},
  };
  for (const auto& [known, version] : kNewest) {
    if (domain == known) return version;
  }
  return std::nullopt;
}

}  // namespace

Opsets::Opsets(Imports imports, bool allows_newer) : allows_newer_(allows_newer) {
  for (const auto* entry : imports) {
    const std::string_view domain = Domain(onnx_OperatorSetIdProto_domain(entry));
    const int64_t version = onnx_OperatorSetIdProto_version(entry);
    const std::optional<int> newest = NewestOpset(domain);
    if (newest && version > *newest && !allows_newer) {
      Fail(TENON_UNSUPPORTED, "the model imports opset ", version, " of ",
           domain.empty() ? "ai.onnx" : domain, ", but the newest that Tenon knows is ", *newest,
           ", and an opset may change what an operator means; upgrade Tenon, or take that risk "
           "with --allow-newer-opsets or the session option allow_newer_opsets");
    }
    versions_[domain] = static_cast<int>(std::clamp<int64_t>(version, 0, INT32_MAX));
  }
}

Opsets::Opsets(Imports imports, const Opsets& model) : Opsets(imports, model.allows_newer_) {
  model_ = &model;
}

int Opsets::Of(std::string_view domain) const {
  const auto found = versions_.find(domain);
  if (found != versions_.end()) return found->second;
  return model_ != nullptr ? model_->Of(domain) : NewestOpset(domain).value_or(1);
}

}  // namespace tenon::core
