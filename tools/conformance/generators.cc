#include "tools/conformance/generators.h"

#include "tenon/node.hpp"

namespace tenon::conformance {

const Generator* FindGenerator(std::string_view domain, std::string_view op) {
  static constexpr Generator kGenerators[] = {
#define GENERATOR(domain, op, function, chains) \
  {k##domain##Domain, #op, Generate##function, Chains::k##chains},
#include "tools/conformance/generators.def"
#undef GENERATOR
  };
  for (const Generator& generator : kGenerators) {
    if (generator.domain == domain && generator.op == op) return &generator;
  }
  return nullptr;
}

Dims ShapeBroadcastingTo(Draft& draft, Shape shape) {
  if (draft.OneIn(3)) return shape;
  Dims narrowed = shape.last(draft.Pick(0, std::ssize(shape)));
  for (int64_t& dim : narrowed) dim = draft.OneIn(3) ? 1 : dim;
  return narrowed;
}

}  // namespace tenon::conformance
