// Defines com.example.Difference: the steps between elements that are `lag` apart on the last axis.

#include <tenon/provider.hpp>

namespace {

int64_t Lag(const tenon::Context& context) { return context.attributes().Int("lag", 1); }

// The shape rule. It runs before each run, and while loading, when sizes may be unknown.
void Infer(tenon::Context& context) {
  const tenon::TensorView x = context.input(0);
  tenon::Require(x && context.input_count() == 1, "expected one input");
  tenon::Require(Lag(context) >= 1, "the lag is ", Lag(context), ", but must be at least 1");
  if (!x.has_rank()) return context.TypeOutput(0, x.type());
  tenon::Require(x.rank() >= 1, "the input is a scalar");
  tenon::Dims shape = x.shape();
  const int64_t length = shape.back();
  shape.back() =
      tenon::IsKnown(length) ? std::max<int64_t>(length - Lag(context), 0) : tenon::kUnknown;
  context.ShapeOutput(0, x.type(), shape);
}

// Runs once for each node, and returns what runs every time.
tenon::Kernel Prepare(tenon::PrepareContext& context) {
  return {[lag = Lag(context)](tenon::KernelContext& run) {
    const auto x = run.Input<float>(0);
    const auto y = run.Output<float>(0);
    const int64_t width = run.output(0).shape().back();
    run.ParallelFor(std::ssize(y) / width, [&](int64_t row, int /*worker*/) {
      const float* line = &x[row * (width + lag)];
      for (int64_t i = 0; i < width; ++i) y[row * width + i] = line[i + lag] - line[i];
    });
  }};
}

constexpr tenon::KernelDef kKernels[] = {
    {.domain = "com.example",
     .op = "Difference",
     .types = {tenon::kFloat32},
     .prepare = Prepare,
     .infer = Infer},
};

}  // namespace

TENON_PROVIDER("custom", kKernels);
