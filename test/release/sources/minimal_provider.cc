// A whole provider. The host checks the operands and shapes the output.

#include <algorithm>
#include <tenon/provider.hpp>

namespace {

void Relu(tenon::KernelContext& context) {
  const auto x = context.Input<float>(0);
  const auto y = context.Output<float>(0);
  std::ranges::transform(x, y.begin(), [](float value) { return std::max(value, 0.0F); });
}

constexpr tenon::KernelDef kKernels[] = {
    {.op = "Relu", .opsets = {6, 27}, .types = {tenon::kFloat32}, .run = Relu},
};

}  // namespace

TENON_PROVIDER("minimal", kKernels);
