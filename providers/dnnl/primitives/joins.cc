#include "providers/dnnl/primitives/joins.h"

#include <algorithm>
#include <utility>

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
          .is_concat = true};
}

}  // namespace

Tensor Slice(Builder& builder, const Tensor& x, size_t axis, int64_t first, int64_t length) {
  const Tensor whole = x.layout.get_inner_nblks() > 0 ? builder.MakePlain(x, x.type()) : x;
  dnnl::memory::dims sizes = x.layout.get_dims();
  dnnl::memory::dims offsets(sizes.size());
  sizes[axis] = length;
  offsets[axis] = first;
  return builder.MakePlain({whole.layout.submemory_desc(sizes, offsets), whole.buffer}, x.type());
}

Tensor PadWithZeros(Builder& builder, const Tensor& x, size_t axis, int64_t before, int64_t after) {
  std::vector<Tensor> parts;
  const auto add_zeros = [&](int64_t length) {
    Dims shape = x.shape();
    shape[axis] = length;
    if (length > 0) parts.push_back(builder.Fill(shape, x.type(), 0));
  };
  add_zeros(before);
  parts.push_back(x);
  add_zeros(after);
  return parts.size() == 1 ? x : builder.Finish(Concatenation(parts, axis));
}

// oneDNN numbers the inputs of a concatenation from DNNL_ARG_MULTIPLE_SRC, and too many would
// collide with the numbers of other arguments. So a long list is joined in groups.
Operation Join(Builder& builder, const std::vector<Tensor>& parts, size_t axis) {
  constexpr ptrdiff_t kMaxParts = 256;
  if (std::ssize(parts) <= kMaxParts) return Concatenation(parts, axis);
  std::vector<Tensor> groups;
  for (auto first = parts.begin(); first != parts.end();) {
    const auto last = first + std::min(kMaxParts, parts.end() - first);
    groups.push_back(builder.Finish(Concatenation({std::exchange(first, last), last}, axis)));
  }
  return Join(builder, groups, axis);
}

}  // namespace tenon::onednn
