#include "core/plan/plan.h"

#include <algorithm>

#include "core/schema/shape_rule.h"

namespace tenon::core {

size_t FindPort(const std::vector<Port>& ports, std::string_view kind, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return found - ports.begin();
  std::string names;
  for (const Port& port : ports) names += Text(names.empty() ? "" : ", ", "\"", port.name, "\"");
  Fail(TENON_INVALID_ARGUMENT, "the model has no ", kind, " \"", name, "\"; it has ",
       names.empty() ? "none" : names);
}

void RequireShapeFits(const Port& input, Shape shape) {
  if (!input.declared.has_rank() || MayEqual(input.declared.shape(), shape)) return;
  std::string expected;
  for (size_t axis = 0; axis < input.declared.rank(); ++axis) {
    const std::string& name = input.dim_names[axis];
    const int64_t dim = input.declared.shape()[axis];
    expected += Text(axis > 0 ? ", " : "", IsKnown(dim) || name.empty() ? Text(dim) : name);
  }
  Fail(TENON_INVALID_ARGUMENT, "the input \"", input.name, "\" should have shape [", expected,
       "], but has shape ", shape);
}

}  // namespace tenon::core
