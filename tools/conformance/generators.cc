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

std::string_view WhyNoGenerator(std::string_view domain, std::string_view op) {
  struct Omission {
    std::string_view domain;
    std::string_view op;
    std::string_view reason;
  };
  static constexpr Omission kOmissions[] = {
#define OMITTED(domain, op, reason) {k##domain##Domain, #op, reason},
#include "tools/conformance/omitted.def"
#undef OMITTED
  };
  for (const Omission& omission : kOmissions) {
    if (omission.domain == domain && omission.op == op) return omission.reason;
  }
  return "Tenon does not define it, or replaces it before any provider sees it";
}

Dims ShapeBroadcastingTo(Draft& draft, Shape shape) {
  if (draft.OneIn(3)) return shape;
  Dims narrowed = shape.last(draft.Pick(0, std::ssize(shape)));
  for (int64_t& dim : narrowed) dim = draft.OneIn(3) ? 1 : dim;
  return narrowed;
}

}  // namespace tenon::conformance
