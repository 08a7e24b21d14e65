#include "core/compiler/passes/warn.h"

#include <algorithm>
#include <map>

namespace tenon::core {

void WarnOfUnknownDomains(const Providers& providers, Warn warn) {
  constexpr const char* kDomains[] = {kOnnxDomain,      kMlDomain,      kPreviewDomain,
                                      kMicrosoftDomain, kTenonDomain,   kLoweredDomain,
                                      kQuantizedDomain, kTrainingDomain};
  for (const auto& provider : providers.all()) {
    for (const TenonKernelDef& kernel : provider->kernels()) {
      if (kernel.infer != nullptr ||
          std::ranges::count(kDomains, std::string_view(kernel.domain)) != 0) {
        continue;
      }
      warn(Text("provider \"", provider->name(), "\" lists ", kernel.op, " in the domain \"",
                kernel.domain, "\", which Tenon does not have, and gives it no shape rule; ONNX's ",
                "own domain is \"\", and Tenon's are tenon, tenon.lowered and tenon.quantized"));
      break;
    }
  }
}

void WarnOfIdleProviders(Model& model, const Providers& providers, size_t first, Warn warn) {
  for (const auto& provider : std::span(providers.all()).subspan(first)) {
    if (provider.get() == &providers.cpu()) continue;
    bool has_node = false;
    std::map<std::string, int> reasons;
    const auto count = [&](const Node& node) {
      for (const auto& [decliner, reason] : node.refusals) {
        if (decliner.substr(0, decliner.find(kAsQuantizedGroup)) == provider->name()) {
          ++reasons[reason];
        }
      }
    };
    ForEachNode(model.graph, [&](const Node& node) {
      has_node = has_node || node.provider == provider.get();
      if (node.parts.empty()) count(node);
      std::ranges::for_each(node.parts, count);
    });
    if (has_node) continue;
    // That it lacks most operators says less than why it declines those that it has.
    if (reasons.size() > 1) reasons.erase("no kernel");
    const auto commonest =
        std::ranges::max_element(reasons, {}, [](const auto& each) { return each.second; });
    warn(Text("provider \"", provider->name(), "\" takes no node of this model",
              reasons.empty() ? "" : Text("; its commonest reason is: ", commonest->first)));
  }
}

}  // namespace tenon::core
