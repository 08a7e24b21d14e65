#include "core/executor/shapes.h"

#include <algorithm>
#include <string_view>

#include "core/executor/program.h"
#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

// A provider is promised a call of its `infer` before each run of its own operator. The kernel of a
// data-sized operator overwrites the shapes that the rule has left open.
bool MaySkipRule(const BoundNode& node) {
  return !node.schema()->is_custom() && !node.schema()->Has(kDataSized) &&
         std::ranges::all_of(node.body(), MaySkipRule);
}

void ApplyRule(const BoundNode& node) {
  const Schema& schema = *node.schema();
  if (schema.Has(kHasBody)) {
    for (const BoundNode& part : node.body()) AtNode(part, [&] { ApplyRule(part); });
    return;
  }
  for (Tensor* output : node.outputs()) {
    if (output != nullptr) output->ForgetShape();
  }
  ShapeContext context(node, /*running=*/true);
  schema.shape_rule(context);
  if (schema.Has(kDataSized) || schema.is_custom()) return;
  for (const Tensor* output : node.outputs()) {
    Require(output == nullptr || output->has_size(), "its inputs give an output no valid shape");
  }
}

std::string_view Bytes(const void* data, size_t size) {
  return {static_cast<const char*>(data), size};
}

// Calls `visit` with each run of bytes that the shape rule may read of an input, until it is false.
template <class Visit>
bool VisitBytes(const Tensor& input, bool is_data_read, const Visit& visit) {
  return visit(Bytes(&input.abi()->rank, sizeof(input.abi()->rank))) &&
         visit(Bytes(input.shape().data(), input.shape().size_bytes())) &&
         (!is_data_read || visit(Bytes(input.data(), input.bytes())));
}

}  // namespace

ShapeMemo::ShapeMemo(const BoundNode& node) : may_skip_(MaySkipRule(node)) {
  if (!may_skip_ || node.schema()->Has(kHosted)) return;
  for (const Tensor* input : node.inputs()) {
    if (input == nullptr || input->view().is_constant()) continue;
    // Few nodes have a shape input, and the search would be slow for a Concat of thousands.
    const bool may_be_read = node.schema()->shape_inputs != 0 || !node.body().empty();
    watched_.push_back({input, may_be_read && DecidesShapes(node, input)});
  }
}

bool ShapeMemo::Matches() const {
  std::string_view rest = last_;
  const auto consume = [&](std::string_view bytes) {
    if (!rest.starts_with(bytes)) return false;
    rest.remove_prefix(bytes.size());
    return true;
  };
  return std::ranges::all_of(watched_, [&](const Watched& watched) {
    return VisitBytes(*watched.input, watched.is_data_read, consume);
  });
}

void ShapeMemo::RunRule(const BoundNode& node) {
  is_valid_ = false;
  ApplyRule(node);
  if (!may_skip_) return;
  last_.clear();
  for (const Watched& watched : watched_) {
    VisitBytes(*watched.input, watched.is_data_read, [&](std::string_view bytes) {
      last_ += bytes;
      return true;
    });
  }
  is_valid_ = true;
}

}  // namespace tenon::core
