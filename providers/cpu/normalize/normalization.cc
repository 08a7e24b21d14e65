// Layer, RMS, group, instance and batch normalization.

#include <array>
#include <cmath>
#include <functional>
#include <vector>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/normalize/normalize_rows.h"

namespace tenon::cpu {
namespace {

template <class T, Arithmetic kOperation>
RowFunction RowArithmetic(Isa isa) {
  if constexpr (std::is_same_v<T, float>) {
    return FloatArithmetic<kOperation>(isa);
  } else if constexpr (kOperation == Arithmetic::kAdd) {
    return ApplyToRow<std::plus<>, T, T>;
  } else {
    return ApplyToRow<decltype([](T x, T mean, T factor, T bias) {
                        return (x - mean) * factor + bias;
                      }),
                      T, T, T, T>;
  }
}

double InverseDeviation(double variance, double epsilon) {
  return 1 / std::sqrt(variance + epsilon);
}
float Epsilon(const Context& context) { return context.attributes().Float("epsilon"); }

// A scale or a bias, broadcast to whole rows of the input. Usually one row serves all. If the
// parameter also varies along the outer axes, each row of the input gets its own.
template <class T>
class RowParameter {
 public:
  RowParameter(const KernelContext& context, size_t index, size_t axis)
      : data_(context.Input<T>(index).data()) {
    const TensorView parameter = context.input(index);
    const Shape shape = context.input(0).shape();
    if (!parameter) return;
    const Shape row = shape.subspan(axis);
    const Shape parameter_shape = parameter.shape();
    const bool varies =
        parameter_shape.size() > row.size() &&
        ElementCount(parameter_shape.first(parameter_shape.size() - row.size())) != 1;
    if (!varies && parameter.count() == ElementCount(row)) return;
    Dims full = shape;
    if (!varies) std::fill_n(full.begin(), axis, 1);
    auto* expanded = context.Scratch<T>(ElementCount(full));
    CopyStrided(context, full, Strided::Of(expanded, Strides(full)),
                Strided::Broadcast(parameter, full.size()));
    data_ = expanded;
    stride_ = varies ? ElementCount(row) : 0;
  }

  const T* row(int64_t index) const { return data_ + index * stride_; }

 private:
  const T* data_;
  int64_t stride_ = 0;
};

template <class T>
void LayerNormalization(const KernelContext& context) {
  const Shape shape = context.input(0).shape();
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), shape.size());
  const AroundAxis around(shape, axis, shape.size());
  const RowParameter<T> scale(context, 1, axis);
  const RowParameter<T> bias(context, 2, axis);
  const float epsilon = Epsilon(context);
  const T* input = context.Input<T>(0).data();
  T* output = context.Output<T>(0).data();
  const std::span<float> means = context.Output<float>(1);
  const std::span<float> factors = context.Output<float>(2);
  const Centre centre = context.op() == "LayerNormalization" ? Centre::kMean : Centre::kZero;
  ParallelItems(context, around.outer, around.size, [&](int64_t row) {
    const int64_t start = row * around.size;
    const auto [mean, variance] = MeasureRow(IsaOf(context), input + start, around.size, centre);
    const double factor = InverseDeviation(variance, epsilon);
    NormalizeRow(IsaOf(context), input + start, output + start, around.size, mean, factor,
                 scale.row(row), bias.row(row));
    if (!means.empty()) means[row] = static_cast<float>(mean);
    if (!factors.empty()) factors[row] = static_cast<float>(factor);
  });
}

// Normalizes each group of channels in each image. The scale and the bias have one value for each
// channel, or one for each group.
template <class T>
void NormalizeGroups(const KernelContext& context, int64_t groups) {
  const AroundAxis channels(context.input(0).shape(), 1);
  const int64_t size = channels.size / groups * channels.inner;
  const std::span<const T> scale = context.Input<T>(1);
  const int64_t parts = std::ssize(scale) / groups;
  const int64_t part_size = size / parts;
  const float epsilon = Epsilon(context);
  const RowFunction add = RowArithmetic<T, Arithmetic::kAdd>(IsaOf(context));
  ParallelItems(context, channels.outer * groups, size, [&](int64_t group) {
    const T* input = context.Input<T>(0).data();
    const auto [mean, variance] = MeasureRow(IsaOf(context), input + group * size, size);
    const double factor = InverseDeviation(variance, epsilon);
    for (int64_t part = group * parts; part < (group + 1) * parts; ++part) {
      T* output = context.Output<T>(0).data() + part * part_size;
      T bias = context.Input<T>(2)[part % scale.size()];
      NormalizeRow(IsaOf(context), input + part * part_size, output, part_size, mean,
                   factor * scale[part % scale.size()], nullptr, nullptr);
      add({part_size, {output, output, &bias}, {1, 1, 0}});
    }
  });
}

template <class T>
void GroupNormalization(const KernelContext& context) {
  NormalizeGroups<T>(context, context.attributes().Int("num_groups"));
}

template <class T>
void InstanceNormalization(const KernelContext& context) {
  NormalizeGroups<T>(context, context.input(0).shape()[1]);
}

// Returns the batch's own statistics for one channel, as training mode requires, and writes the
// updated running statistics to the outputs.
template <class T>
Moments Train(const KernelContext& context, const AroundAxis& channels, int64_t channel,
              Moments running) {
  std::vector<T> values;
  for (int64_t image = 0; image < channels.outer; ++image) {
    const auto plane = context.Input<T>(0).subspan(
        (image * channels.size + channel) * channels.inner, channels.inner);
    values.insert(values.end(), plane.begin(), plane.end());
  }
  const Moments batch = MeasureRow(IsaOf(context), values.data(), std::ssize(values));
  const double momentum = context.attributes().Float("momentum");
  if (context.output(1)) {
    context.Output<T>(1)[channel] = static_cast<T>(std::lerp(batch.mean, running.mean, momentum));
  }
  if (context.output(2)) {
    context.Output<T>(2)[channel] =
        static_cast<T>(std::lerp(batch.variance, running.variance, momentum));
  }
  // As in ONNX Runtime, the output that ONNX calls the saved variance holds the inverse of the
  // standard deviation.
  if (context.output(3)) context.Output<T>(3)[channel] = static_cast<T>(batch.mean);
  if (context.output(4)) {
    context.Output<T>(4)[channel] =
        static_cast<T>(InverseDeviation(batch.variance, Epsilon(context)));
  }
  return batch;
}

template <class T>
void BatchNormalization(const KernelContext& context) {
  const Shape shape = context.input(0).shape();
  const size_t axis = context.attributes().Flag("channels_last") ? shape.size() - 1 : 1;
  const AroundAxis channels(shape, axis, std::min(axis + 1, shape.size()));
  bool training = context.attributes().Flag("training_mode");
  for (size_t i = 1; i < context.output_count(); ++i) training = training || context.output(i);
  const float epsilon = Epsilon(context);
  const std::array parameters = {context.Input<T>(1), context.Input<T>(2), context.Input<T>(3),
                                 context.Input<T>(4)};
  const auto& [scale, bias, means, variances] = parameters;
  auto* centres = context.Scratch<T>(3 * channels.size);
  T* factors = centres + channels.size;
  T* shifts = factors + channels.size;
  for (int64_t c = 0; c < channels.size; ++c) {
    Moments moments = {means[c], variances[c]};
    if (training) moments = Train<T>(context, channels, c, moments);
    centres[c] = static_cast<T>(moments.mean);
    factors[c] = static_cast<T>(scale[c] * InverseDeviation(moments.variance, epsilon));
    // The shift compensates for the error of rounding the mean to T.
    const double rest = training ? (moments.mean - centres[c]) * factors[c] : 0;
    shifts[c] = static_cast<T>(bias[c] - rest);
  }
  const Dims view = {channels.outer, channels.size, channels.inner};
  const std::array operands = {Strided::Of(context.Output<T>(0).data(), Strides(view)),
                               Strided::Of(context.Input<T>(0).data(), Strides(view)),
                               Strided::Of(centres, {0, 1, 0}), Strided::Of(factors, {0, 1, 0}),
                               Strided::Of(shifts, {0, 1, 0})};
  ForEachRow(context, view, operands, RowArithmetic<T, Arithmetic::kStandardize>(IsaOf(context)));
}

}  // namespace

Kernel MakeBatchNormalization(PrepareContext& context) {
  return KernelByType<kOnnxBatchNormalizationTypes | kLoweredBatchNormalizationTypes>(
      context, []<class T> { return BatchNormalization<T>; }, /*in_place=*/1);
}

Kernel MakeGroupNormalization(PrepareContext& context) {
  return KernelByType<kOnnxGroupNormalizationTypes>(
      context, []<class T> { return GroupNormalization<T>; }, /*in_place=*/1);
}

Kernel MakeInstanceNormalization(PrepareContext& context) {
  return KernelByType<kOnnxInstanceNormalizationTypes>(
      context, []<class T> { return InstanceNormalization<T>; }, /*in_place=*/1);
}

Kernel MakeLayerNormalization(PrepareContext& context) {
  return KernelByType<kOnnxLayerNormalizationTypes | kOnnxRMSNormalizationTypes>(
      context, []<class T> { return LayerNormalization<T>; }, /*in_place=*/1);
}

}  // namespace tenon::cpu
