#include "providers/cpu/settings.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "hwy/targets.h"

namespace tenon::cpu {
namespace {

struct Target {
  std::string_view name;
  Isa isa;
  int64_t highway_bit;
};

std::vector<Target> AvailableTargets() {
  std::vector<Target> targets = {{"avx2", Isa::kAvx2, HWY_AVX2},
                                 {"avx512", Isa::kAvx512, HWY_AVX3},
                                 {"avx512-vnni", Isa::kAvx512Vnni, HWY_AVX3_DL}};
  const int64_t usable = hwy::SupportedTargets() & HWY_TARGETS;
  std::erase_if(targets, [&](const Target& target) { return (usable & target.highway_bit) == 0; });
  targets.insert(targets.begin(), {"baseline", Isa::kBaseline, HWY_STATIC_TARGET});
  return targets;
}

}  // namespace

std::string AvailableIsas() {
  std::string names;
  for (const Target& target : AvailableTargets()) {
    names += Text(names.empty() ? "" : " ", target.name);
  }
  return names;
}

Settings ParseSettings(std::span<const TenonEntry> options) {
  const std::vector<Target> targets = AvailableTargets();
  Settings settings = {.isa = targets.back().isa};
  for (const TenonEntry& option : options) {
    const std::string_view value = option.value;
    if (std::string_view(option.key) == "isa") {
      const auto target = std::ranges::find(targets, value, &Target::name);
      Require(target != targets.end(), "the isa \"", value,
              "\" is not available; these are: ", AvailableIsas());
      settings.isa = target->isa;
    } else {
      Require(value == "on" || value == "off", "winograd is \"on\" or \"off\", not \"", value,
              "\"");
      settings.winograd = value == "on";
    }
  }
  return settings;
}

}  // namespace tenon::cpu
