// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/elementwise/program.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/quantize/quantize_bytes.h"

namespace tenon::cpu {
namespace {

constexpr TypeSet kQuantizedResults = kQuantized & kOnnxQuantizeLinearKept.second;

// A run of consecutive elements. `parameter` is the index of the first one's scale and zero point.
struct Stretch {
  int64_t first;
  int64_t count;
  int64_t parameter;
  int64_t step;  // 1 if each element has the next parameter, and 0 if they share one.
};

// Divides the input into stretches, for quantization per tensor, per axis or per block. Threads
// take elements in groups of four, so that no two threads write to the same byte.
void ForEachStretch(const KernelContext& context, int64_t cost,
                    absl::FunctionRef<void(const Stretch&)> body) {
  const auto [scale, zero_point, axis, block] = Quantization::Of(context);
  const Shape shape = context.input(0).shape();
  const int64_t count = ElementCount(shape);
  const AroundAxis around = scale.count() == 1 ? AroundAxis(shape, 0, 0)
                                               : AroundAxis(shape, ResolveAxis(axis, shape.size()));
  const auto from = [&, block = block, is_one = scale.count() == 1](int64_t i) -> Stretch {
    const int64_t within = i % around.inner;
    const int64_t position = i / around.inner % around.size;
    if (is_one || block == 0) {
      if (around.inner == 1) return {i, around.size - position, position, 1};
      return {i, around.inner - within, position, 0};
    }
    const int64_t row =
        i / around.inner / around.size * CeilDiv(around.size, block) + position / block;
    if (around.inner == 1) {
      return {i, std::min(block - position % block, around.size - position), row, 0};
    }
    return {i, around.inner - within, row * around.inner + within, 1};
  };
  ParallelRanges(context, CeilDiv(count, 4), 4 * cost, [&](int64_t begin, int64_t end) {
    for (int64_t i = 4 * begin, last = std::min(4 * end, count); i < last;) {
      Stretch stretch = from(i);
      stretch.count = std::min(stretch.count, last - i);
      body(stretch);
      i += stretch.count;
    }
  });
}

bool HasVectorCode(const Context& context, TensorView quantized, TensorView real) {
  return kBytes.contains(quantized.type()) && real.type() == kFloat32 &&
         context.input(1).type() == kFloat32;
}

ByteScale ScaleOf(const KernelContext& context, TensorView quantized, int64_t parameter) {
  return {context.Input<float>(1)[parameter],
          ZeroPoint::Of(quantized.type(), context.input(2), parameter)};
}

double ZeroOf(const KernelContext& context, int64_t parameter) {
  return context.input(2) ? LoadNumber(context.input(2), parameter) : 0;
}

// The division by the scale is done in the scale's type, unless `precision` names another.
ElementType PrecisionOf(const Context& context) {
  const auto precision = static_cast<ElementType>(context.attributes().Int("precision"));
  if (precision != kUndefined) return precision;
  return kHalves.contains(context.input(1).type()) ? context.input(1).type() : kFloat32;
}

void Quantize(const KernelContext& context) {
  const TensorView x = context.input(0);
  const TensorView y = context.output(0);
  const Rounding rounding = Rounding::Of(context.attributes());
  const ElementType precision = PrecisionOf(context);
  const bool is_fast = HasVectorCode(context, y, x) && precision == kFloat32;
  ForEachStretch(context, is_fast ? 1 : 32, [&](const Stretch& stretch) {
    const auto [first, count, parameter, step] = stretch;
    if (is_fast && step == 0) {
      return QuantizeBytes(IsaOf(context), ScaleOf(context, y, parameter),
                           x.As<const float>().data() + first,
                           static_cast<uint8_t*>(y.data()) + first, count);
    }
    for (int64_t i = 0; i < count; ++i) {
      const double scale = RoundedTo(precision, LoadNumber(context.input(1), parameter + i * step));
      double steps = RoundedTo(precision, RoundedTo(precision, LoadNumber(x, first + i)) / scale);
      if (IsInteger(y.type())) steps = std::isnan(steps) ? 0 : std::nearbyint(steps);
      const double zero = ZeroOf(context, parameter + i * step);
      StoreRounded(y.type(), y.data(), first + i, context.input(2) ? steps + zero : steps,
                   rounding);
    }
  });
}

// Dequantizes integers to float32, with `load` reading one element. This must be fast: quantized
// weights stay small in memory, and so are dequantized in every run.
template <class Load>
void DequantizeIntegers(const KernelContext& context, const Load& load) {
  const void* x = context.input(0).data();
  const void* zeros = context.input(2) ? context.input(2).data() : nullptr;
  const float* scales = NumbersAs<float>(context, context.input(1)).data();
  float* y = context.Output<float>(0).data();
  ForEachStretch(context, 2, [=](const Stretch& stretch) {
    const auto [first, count, parameter, step] = stretch;
    for (int64_t i = 0, index = parameter; i < count; ++i, index += step) {
      y[first + i] =
          static_cast<float>(load(x, first + i) - (zeros != nullptr ? load(zeros, index) : 0)) *
          scales[index];
    }
  });
}

void Dequantize(const KernelContext& context) {
  constexpr TypeSet kWhole = kOnnxDequantizeLinearTypes & kIntegers;
  const TensorView x = context.input(0);
  const TensorView y = context.output(0);
  if (y.type() == kFloat32 && kWhole.contains(x.type())) {
    return Dispatch<kWhole>(x.type(), [&]<class Q> {
      DequantizeIntegers(context, [](const void* data, int64_t i) -> int64_t {
        return static_cast<const Q*>(data)[i];
      });
    });
  }
  if (y.type() == kFloat32 && (x.type() == kInt4 || x.type() == kUint4)) {
    return DequantizeIntegers(
        context, [flip = x.type() == kInt4 ? 8 : 0](const void* data, int64_t i) {
          return ((static_cast<const uint8_t*>(data)[i >> 1] >> (i & 1) * 4 & 15) ^ flip) - flip;
        });
  }
  ForEachStretch(context, 32, [&](const Stretch& stretch) {
    const auto [first, count, parameter, step] = stretch;
    for (int64_t i = 0, index = parameter; i < count; ++i, index += step) {
      StoreNumber(y.type(), y.data(), first + i,
                  (LoadNumber(x, first + i) - ZeroOf(context, index)) *
                      LoadNumber(context.input(1), index));
    }
  });
}

void DynamicQuantize(const KernelContext& context) {
  const std::span<const float> x = context.Input<float>(0);
  float least = 0;
  float greatest = 0;
  std::mutex mutex;
  ParallelRanges(context, std::ssize(x), 1, [&](int64_t begin, int64_t end) {
    const auto [low, high] = RangeWithZero(IsaOf(context), x.data() + begin, end - begin);
    const std::scoped_lock lock(mutex);
    least = std::min(least, low);
    greatest = std::max(greatest, high);
  });
  const float scale = least == greatest ? 1 : (greatest - least) / 255;
  for (float& output : context.Output<float>(1)) output = scale;
  uint8_t zero = 0;
  StoreRounded(kUint8, &zero, 0, -least / scale);
  for (uint8_t& output : context.Output<uint8_t>(2)) output = zero;
  uint8_t* y = context.Output<uint8_t>(0).data();
  ParallelRanges(context, std::ssize(x), 1, [&](int64_t begin, int64_t end) {
    QuantizeBytes(IsaOf(context), {scale, {0, zero}}, x.data() + begin, y + begin, end - begin);
  });
}

// The operands are the data, the instruction set, the zero point's flip, the scale and the zero
// point.
template <bool kQuantizes>
void ScaleRow(const Row& row) {
  const int32_t flip = *row.at<int32_t>(3);
  const ByteScale scale = {*row.at<float>(4), {flip, *row.at<uint8_t>(5) ^ flip}};
  if constexpr (kQuantizes) {
    QuantizeBytes(*row.at<Isa>(2), scale, row.at<float>(1), row.at<uint8_t>(0), row.count);
  } else {
    DequantizeBytes(*row.at<Isa>(2), scale, row.at<uint8_t>(1), row.at<float>(0), row.count);
  }
}

bool HasOneScale(const Context& context) {
  const auto is_one = [](TensorView tensor) {
    return tensor.has_rank() &&
           std::ranges::all_of(tensor.shape(), [](int64_t n) { return n == 1; });
  };
  return is_one(context.input(1)) && (!context.input(2) || is_one(context.input(2)));
}

// With one scale, the node is elementwise, and can be part of a chain.
Kernel ScalingProgram(const Context& context, RowFunction function, ElementType bytes) {
  Program program;
  program.Add(function,
              {Program::Input(0), program.Parameter(IsaOf(context)),
               program.Parameter(ZeroPoint::Of(bytes, TensorView(nullptr)).flip), Program::Input(1),
               context.input(2) ? Program::Input(2) : program.Parameter(uint8_t{0})});
  return std::move(program).AsKernel();
}

}  // namespace

void CheckQuantize(PrepareContext& context) {
  const ElementType type = context.output(0).type();
  if (!kQuantizedResults.contains(type)) {
    Fail(TENON_UNSUPPORTED, "no kernel for a result of ", type);
  }
}

Kernel MakeQuantize(PrepareContext& context) {
  const TensorView y = context.output(0);
  const bool is_elementwise = HasVectorCode(context, y, context.input(0)) &&
                              PrecisionOf(context) == kFloat32 && HasOneScale(context);
  return is_elementwise ? ScalingProgram(context, ScaleRow<true>, y.type()) : Kernel{Quantize};
}

Kernel MakeDequantize(PrepareContext& context) {
  const TensorView x = context.input(0);
  const bool is_elementwise = HasVectorCode(context, x, context.output(0)) && HasOneScale(context);
  return is_elementwise ? ScalingProgram(context, ScaleRow<false>, x.type()) : Kernel{Dequantize};
}

Kernel MakeDynamicQuantize(PrepareContext& /*context*/) { return {DynamicQuantize}; }

}  // namespace tenon::cpu
