// Layer, RMS, group, instance and batch normalization.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/normalize/normalize_rows.h"

namespace tenon::cpu {
namespace {

// Computes (x - mean) * factor + bias.
template <class T>
RowFunction Standardize(Isa isa) {
  if constexpr (std::is_same_v<T, float>) {
    return FloatArithmetic<Arithmetic::kStandardize>(isa);
  } else {
    return ApplyToRow<decltype([](T x, T mean, T factor, T bias) {
                        return (x - mean) * factor + bias;
                      }),
                      T, T, T, T>;
  }
}

constexpr int64_t kMostRows = 64;

// Calls `body(first, count)` on all threads, for batches of rows that fit the first cache together.
void ForEachBatchOfRows(const Context& context, int64_t rows, int64_t length, int64_t most,
                        absl::FunctionRef<void(int64_t first, int64_t count)> body) {
  const int64_t batch =
      std::clamp<int64_t>(CachesOf(context).level1 / 16 / std::max<int64_t>(length, 1), 1, most);
  ParallelRanges(context, rows, length, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += batch) {
      body(first, std::min(batch, end - first));
    }
  });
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
  bool varies() const { return stride_ != 0; }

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
  const auto normalize = [&](int64_t first, int64_t count) {
    const DenseRows<T> rows = {input + first * around.size, count, around.size};
    Moments moments[kMostRows];
    RowStandard standards[kMostRows];
    MeasureRows(IsaOf(context), rows, centre, moments);
    for (int64_t i = 0; i < count; ++i) {
      standards[i] = {moments[i].mean, InverseDeviation(moments[i].variance, epsilon), 0};
      if (!means.empty()) means[first + i] = static_cast<float>(standards[i].mean);
      if (!factors.empty()) factors[first + i] = static_cast<float>(standards[i].factor);
    }
    NormalizeRows(IsaOf(context), rows, standards, scale.row(first), bias.row(first),
                  output + first * around.size);
  };
  ForEachBatchOfRows(context, around.outer, around.size,
                     scale.varies() || bias.varies() ? 1 : kMostRows, normalize);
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
  const T* bias = context.Input<T>(2).data();
  const T* input = context.Input<T>(0).data();
  T* output = context.Output<T>(0).data();
  const auto normalize = [&](int64_t first, int64_t count) {
    Moments moments[kMostRows];
    MeasureRows(IsaOf(context), {input + first * size, count, size}, Centre::kMean, moments);
    RowStandard standards[kMostRows];
    int64_t done = first * parts;
    int64_t pending = 0;
    const auto flush = [&] {
      NormalizeRows(IsaOf(context), {input + done * part_size, pending, part_size}, standards,
                    nullptr, nullptr, output + done * part_size);
      done += std::exchange(pending, 0);
    };
    int64_t channel = done % std::ssize(scale);
    for (const auto [mean, variance] : std::span(moments, count)) {
      const double factor = InverseDeviation(variance, epsilon);
      for (int64_t part = 0; part < parts; ++part, ++channel) {
        if (pending == kMostRows) flush();
        standards[pending++] = {mean, factor * scale[channel], bias[channel]};
      }
      if (channel == std::ssize(scale)) channel = 0;
    }
    flush();
  };
  ForEachBatchOfRows(context, channels.outer * groups, size, kMostRows, normalize);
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
  Moments batch;
  MeasureRows(IsaOf(context), {values.data(), 1, std::ssize(values)}, Centre::kMean, &batch);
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
  ForEachRow(context, view, operands, Standardize<T>(IsaOf(context)));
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
