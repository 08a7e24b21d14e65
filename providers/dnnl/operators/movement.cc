// Operators that join, view or convert tensors.

#include <algorithm>
#include <utility>
#include <vector>

#include "providers/dnnl/kernels.h"

namespace tenon::onednn {
namespace {

Operation Concatenation(const std::vector<Tensor>& parts, size_t axis) {
  Dims dims = parts[0].shape();
  dims[axis] = 0;
  std::vector<Argument> arguments;
  for (const Tensor& part : parts) {
    dims[axis] += part.shape()[axis];
    arguments.push_back({DNNL_ARG_MULTIPLE_SRC + static_cast<int>(arguments.size()), part});
  }
  return {.dims = dims,
          .type = parts[0].type(),
          .arguments = std::move(arguments),
          .describe =
              [axis](Request& request) {
                return dnnl::concat::primitive_desc(request.engine, request.result,
                                                    static_cast<int>(axis), request.inputs,
                                                    request.attributes);
              },
          .joins = true};
}

// The numbers of a primitive's arguments run into those of others after a few hundred.
Operation Join(Builder& builder, const std::vector<Tensor>& parts, size_t axis) {
  constexpr ptrdiff_t kMost = 256;
  if (std::ssize(parts) <= kMost) return Concatenation(parts, axis);
  std::vector<Tensor> groups;
  for (auto first = parts.begin(); first != parts.end();) {
    const auto last = first + std::min(kMost, parts.end() - first);
    groups.push_back(builder.Finish(Concatenation({std::exchange(first, last), last}, axis)));
  }
  return Join(builder, groups, axis);
}

std::vector<Tensor> PartsOf(Node& node) {
  std::vector<Tensor> parts;
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.input(i).count() != 0) parts.push_back(node.Input(i));
  }
  return parts;
}

}  // namespace

Result TranslateConcat(Node& node) {
  return Join(node.builder(), PartsOf(node),
              ResolveAxis(node.attributes().Int("axis"), node.output(0).rank()));
}

Result TranslateStack(Node& node) {
  const Shape shape = node.output(0).shape();
  const size_t axis = ResolveAxis(node.attributes().Int("axis", 0), shape.size());
  std::vector<Tensor> parts = PartsOf(node);
  // Parts that follow each other along the next axis are the stack, once that axis is split.
  if (axis + 1 < shape.size()) return Join(node.builder(), parts, axis);

  Dims column = shape;
  column.back() = 1;
  for (Tensor& part : parts) part = node.builder().Reshape(part, column);
  Operation operation = Join(node.builder(), parts, axis);
  // Left to itself, oneDNN would take a slow order from those axes of one element.
  operation.preferred = Plain(shape, operation.type);
  return operation;
}

Result TranslateTranspose(Node& node) {
  Tensor x = node.Input(0);
  x.layout = Transposed(x.layout,
                        ResolvePermutation(node.attributes().Ints("perm"), node.input(0).rank()));
  return x;
}

Result TranslateView(Node& node) { return node.Take(0); }

Result TranslateCast(Node& node) {
  return node.builder().MakePlain(node.Input(0), DataTypeOf(node.output(0).type()));
}

void CheckCast(PrepareContext& context) {
  const ElementType type = context.output(0).type();
  if (!TypeSet{kFloat32, kFloat16, kBfloat16}.contains(type)) {
    Decline("oneDNN would round to ", type, " in its own way");
  }
  CheckOperands(context);
}

}  // namespace tenon::onednn
