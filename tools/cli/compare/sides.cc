#include "tools/cli/compare/sides.h"

#include <cmath>
#include <span>
#include <string_view>
#include <vector>

#include "core/api/inspection.h"
#include "tools/cli/common/elements.h"
#include "tools/cli/common/reporting.h"

namespace tenon::cli {

std::pair<Side, Side> SidesOf(const SessionOptions& given) {
  const auto alone = [&](size_t index) {
    Side side = {"cpu", given};
    if (given.providers.empty()) return side;
    const ProviderChoice& choice = given.providers[index];
    side.options.providers = {choice};
    side.label = choice.name;
    for (char separator = ':'; const auto& [key, value] : choice.options) {
      side.label += Text(std::string(1, std::exchange(separator, ',')), key, "=", value);
    }
    return side;
  };
  if (given.providers.size() == 2) return {alone(0), alone(1)};
  Side plain = alone(0);
  plain.label += " without the optimizer";
  plain.options.optimize = false;
  return {alone(0), plain};
}

std::map<std::string, Producer> ProducersOf(const Session& session) {
  // The optimizer appends this to the name of an image that it stores with its channels last.
  constexpr std::string_view kLayoutSuffix = "/channels_last";
  std::map<std::string, Producer> producers;
  bool in_subgraph = false;
  size_t order = 0;
  for (size_t index = 0; const TenonStep* step : session.steps()) {
    const TenonTensors outputs = TenonPrivateOperands(session.get(), index++)->outputs;
    if (step->depth == 0) in_subgraph = OperatorOf(*step) == "tenon.Subgraph";
    if (step->depth != (in_subgraph ? 1 : 0)) continue;
    for (const TenonTensor* output : std::span(outputs.items, outputs.count)) {
      if (output == nullptr) continue;
      std::string_view name = output->name;
      if (name.ends_with(kLayoutSuffix)) name.remove_suffix(kLayoutSuffix.size());
      producers.emplace(name,
                        Producer{order++, index, OperatorOf(*step), step->name, ProviderOf(*step)});
    }
  }
  return producers;
}

std::optional<double> RelativeError(const Value& actual, const Value& expected) {
  if (actual.type() != expected.type() || !SameShape(actual.shape(), expected.shape())) {
    return std::nullopt;
  }
  const std::vector<long double> got = Numbers(actual);
  const std::vector<long double> wanted = Numbers(expected);
  if (wanted.empty()) return std::nullopt;
  long double difference = 0;
  long double size = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const bool is_same = got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]));
    if (!is_same) difference += (got[i] - wanted[i]) * (got[i] - wanted[i]);
    if (std::isfinite(wanted[i])) size += wanted[i] * wanted[i];
  }
  return difference == 0 ? 0 : static_cast<double>(std::sqrt(difference / size));
}

}  // namespace tenon::cli
