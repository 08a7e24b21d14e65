#include "providers/cpu/quantize/integer_operands.h"

#include <algorithm>
#include <utility>

#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/matmul/gemm_panel.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kMostLanes = 16;

// Broadcasts `values` to one for each column, plus one vector of padding. If there are no values,
// `absent` takes their place.
template <class T, class Wide>
void BroadcastToColumns(std::span<const T> values, Wide absent, int64_t columns, Wide* target) {
  std::fill_n(target, columns + kMostLanes, values.empty() ? absent : values[0]);
  std::ranges::copy(values, target);
}

template <class T>
const T* Flipped(const Context& context, const uint8_t* bytes, int64_t count, uint8_t flip) {
  T* staged = context.Scratch<T>(count + 4);
  ParallelRanges(context, count, 1, [&](int64_t begin, int64_t end) {
    std::transform(bytes + begin, bytes + end, staged + begin,
                   [flip](uint8_t byte) { return byte ^ flip; });
  });
  return staged;
}

// Packs kStep contiguous rows of a panel at once, which gives one word for each column.
template <int64_t kStep>
void InterleaveRows(const uint8_t* rows, int64_t stride, int64_t columns, uint8_t flip,
                    int8_t* target, int32_t* sums) {
  TENON_INDEPENDENT
  for (int64_t j = 0; j < columns; ++j) {
    int16_t sum = 0;
    for (int64_t i = 0; i < kStep; ++i) {
      const auto element = static_cast<int8_t>(rows[i * stride + j] ^ flip);
      target[j * kStep + i] = element;
      sum = static_cast<int16_t>(sum + element);
    }
    sums[j] += sum;
  }
}

}  // namespace

std::string ByteMatrices::layout(const Context& context) const {
  return Text("bytes ",
              Dims{WordDepth(SettingsOf(context)), count, columns, column_stride, inner, runs});
}

int64_t ByteMatrices::Start(const Context& context, int64_t matrix) const {
  const int64_t step = WordDepth(SettingsOf(context));
  const int64_t sums = CeilDiv(count * columns, kMostLanes) * kMostLanes * 4;
  return sums + matrix * runs * CeilDiv(run_length(), step) * step *
                    PanelLayoutOf(IsaOf(context)).padded(columns);
}

void ByteMatrices::Pack(const Context& context, TensorView source, int8_t* packed) const {
  const PanelLayout panels = PanelLayoutOf(IsaOf(context));
  const int64_t step = WordDepth(SettingsOf(context));
  const int64_t length = run_length();
  const int64_t padded_length = CeilDiv(length, step) * step;
  const uint8_t flip = source.type() == kUint8 ? 0x80 : 0;
  const bool is_row_major = column_stride == 1 && inner == depth && runs == 1;
  const auto interleave = step == 4 ? Vectorized<InterleaveRows<4>>(IsaOf(context))
                                    : Vectorized<InterleaveRows<2>>(IsaOf(context));
  ParallelItems(context, count * panels.count(columns), depth * panels.width, [&](int64_t item) {
    const int64_t matrix = item / panels.count(columns);
    const int64_t first = item % panels.count(columns) * panels.width;
    const int64_t own = std::min(panels.width, columns - first);
    const int64_t width = panels.padded(own);
    const uint8_t* from = BytesOf(source).data() + matrix * depth * columns + first * column_stride;
    int8_t* panel = packed + Start(context, matrix) + first * runs * padded_length;
    int32_t* sums = reinterpret_cast<int32_t*>(packed) + matrix * columns + first;
    std::fill_n(panel, width * runs * padded_length, 0);
    std::fill_n(sums, own, 0);
    int64_t k = 0;
    for (; is_row_major && k + step <= depth; k += step) {
      interleave(from + k * inner_stride, inner_stride, own, flip, panel + k * width, sums);
    }
    for (; k < depth; ++k) {
      const int64_t place = k / length * padded_length + k % length;
      const uint8_t* __restrict row = from + k % inner * inner_stride + k / inner;
      int8_t* __restrict target = panel + place / step * width * step + place % step;
      for (int64_t j = 0; j < own; ++j) {
        target[j * step] = static_cast<int8_t>(row[j * column_stride] ^ flip);
        sums[j] += target[j * step];
      }
    }
  });
}

const void* StageBytes(const Context& context, const uint8_t* bytes, int64_t count, ZeroPoint zero,
                       int64_t run_length) {
  if (!SettingsOf(context).dot_products) return Flipped<int16_t>(context, bytes, count, zero.flip);
  const uint8_t flip = zero.flip ^ kDotOffset;
  return flip == 0 && run_length % 4 == 0 ? bytes : Flipped<uint8_t>(context, bytes, count, flip);
}

// With the zero points za and zb,
//
//   sum((a - za) * (b - zb)) = sum(a * b) - za * sum(b - zb) - zb * sum(a).
//
// The second term depends only on the column, and goes into the offsets. The micro-kernel computes
// the other two.
Finish Rescaling::Into(const Context& context, int64_t columns, int64_t depth, const int32_t* sums,
                       ElementType type, void* c) const {
  for (const size_t size :
       {b_zero_points.size(), b_scales.size(), bias.size(), float_bias.size()}) {
    Require(size <= 1 || std::cmp_equal(size, columns),
            "expected one scale, zero point or bias, or one for each of ", columns,
            " columns or channels, but found ", size);
  }
  const int64_t padded_columns = columns + kMostLanes;
  auto* offsets = context.Scratch<int32_t>(2 * padded_columns);
  auto* scales = context.Scratch<float>(2 * padded_columns);
  BroadcastToColumns(bias, 0, columns, offsets);
  BroadcastToColumns(b_scales, 1.0F, columns, scales);
  BroadcastToColumns(float_bias, 0.0F, columns, scales + padded_columns);
  for (int64_t j = 0; j < columns; ++j) scales[j] = a.scale * scales[j] / result.scale;
  int32_t* zeros = offsets + padded_columns;
  BroadcastToColumns(b_zero_points, 0, columns, zeros);
  const int32_t a_zero = a.zero.value - ElementOffset(SettingsOf(context));
  const int32_t flip = b_type == kInt8 ? 0x80 : 0;
  int32_t any_zero = 0;
  for (int64_t j = 0; sums != nullptr && j < columns; ++j) {
    zeros[j] = (zeros[j] ^ flip) - 0x80;
    offsets[j] -= a_zero * (sums[j] - static_cast<int32_t>(depth) * zeros[j]);
    any_zero |= zeros[j];
  }
  return {offsets, any_zero != 0 ? zeros : nullptr,
          scales,  scales + padded_columns,
          type,    result.zero,
          c,       columns};
}

ByteScale OneScale(const Quantized& operand) {
  for (const TensorView parameter : {operand.scale, operand.zero_point}) {
    if (parameter) {
      Require(parameter.count() == 1, "\"", parameter.name(),
              "\" should be one value, but has shape ", parameter.shape());
    }
  }
  return {operand.scale ? static_cast<float>(LoadNumber(operand.scale)) : 1,
          ZeroPoint::Of(operand.values.type(), operand.zero_point)};
}

std::span<const uint8_t> BytesOf(TensorView tensor) {
  if (!tensor) return {};
  return {static_cast<const uint8_t*>(tensor.data()), tensor.bytes()};
}

void RequireBytes(TensorView operand) {
  const ElementType type = operand.type();
  if (type != kInt8 && type != kUint8) {
    Fail(TENON_UNSUPPORTED, "no kernel for an operand of ", type);
  }
}

}  // namespace tenon::cpu
