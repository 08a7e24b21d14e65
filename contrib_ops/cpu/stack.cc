// tenon.Stack, which joins tensors of one shape along a new axis.

#include <vector>

#include "providers/cpu/common/columns.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

void Stack(const KernelContext& context) {
  const Shape shape = context.input(0).shape();
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), shape.size() + 1);
  const auto count = static_cast<int64_t>(context.input_count());
  const int64_t bytes =
      ElementCount(shape.subspan(axis)) * static_cast<int64_t>(SizeOf(context.input(0).type()));
  auto* target = static_cast<std::byte*>(context.output(0).data());
  std::vector<Column> columns;
  columns.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    const auto* source = static_cast<const std::byte*>(context.input(i).data());
    columns.push_back({target + i * bytes, count * bytes, source, bytes, bytes});
  }
  CopyColumns(context, columns, ElementCount(shape.first(axis)));
}

}  // namespace

Kernel MakeStack(PrepareContext& /*context*/) { return {Stack}; }

}  // namespace tenon::cpu
