#include "providers/cpu/matmul/linear.h"

#include <algorithm>
#include <memory>

#include "providers/cpu/matmul/epilogue.h"
#include "providers/cpu/matmul/pruned_weights.h"

namespace tenon::cpu {

NodeWeights NodeWeights::Packing(const PrepareContext& context,
                                 std::initializer_list<size_t> inputs,
                                 const std::function<SharedWeights(const Packer&)>& pack) {
  const auto is_fixed = [&](size_t index) {
    return !context.input(index) || context.IsConstant(index);
  };
  if (!std::ranges::all_of(inputs, is_fixed)) {
    return {.of_run = [pack](const KernelContext& run) { return pack(Packer(run)); }};
  }
  const SharedWeights weights = pack(Packer(context));
  return {.lasting = weights, .note = NoteOf(context, *weights)};
}

NodeWeights DenseWeightsOf(const PrepareContext& context) {
  const bool is_transposed = context.attributes().Flag("transB");
  if (context.IsConstant(1) && context.input(1).rank() > 0) {
    const auto [weights, note] = PackConstant(context, MatrixSource(context, is_transposed));
    return {.lasting = weights, .note = note};
  }
  return {.of_run = [=](const KernelContext& run) {
    return PackDense(Packer(run), MatrixSource(run, is_transposed));
  }};
}

Kernel ProductKernel(const NodeWeights& weights, size_t bias) {
  const auto multiply = [=](KernelContext& run) {
    const SharedWeights right = weights.In(run);
    const std::span<float> y = run.Output<float>(0);
    right->Multiply(run, right->Times(run.Input<float>(0).data(), std::ssize(y) / right->columns(),
                                      y.data(), {run.Input<float>(bias).data()}));
  };
  return {.run = multiply, .note = weights.note};
}

Kernel LoweredProductKernel(const PrepareContext& context, const NodeWeights& weights) {
  const auto multiply = [=, activation = EpilogueActivation(context)](KernelContext& run) {
    const SharedWeights right = weights.In(run);
    Dims shape = run.input(0).shape();
    shape.back() = right->columns();
    const auto* a = static_cast<const float*>(run.input(0).data());
    const int64_t rows = ElementCount(shape) / shape.back();
    ProduceWithEpilogue(run, shape, activation, /*can_add=*/true, run.Output<float>(0).data(),
                        [&](float* output, const Epilogue& epilogue) {
                          right->Multiply(run, right->Times(a, rows, output, epilogue));
                        });
  };
  return {.run = multiply, .in_place = {1U << kResidualInput}, .note = weights.note};
}

}  // namespace tenon::cpu
