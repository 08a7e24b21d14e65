// QuantizeLinear and DequantizeLinear, between float32 and whole-byte integers.

#include <algorithm>
#include <cmath>

#include "providers/cpu/compute/around_axis.h"
#include "providers/cpu/compute/numbers.h"
#include "providers/cpu/compute/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

constexpr TypeSet kResults = kQuantized & kOnnxQuantizeLinearKept.second;

// Computes `function(element, scale, zero_point)` for each element. Q is the quantized type.
template <class From, class To, class Q, class Function>
void Convert(const KernelContext& context, const Function& function) {
  const Quantization quantization = Quantization::Of(context);
  const Shape shape = context.input(0).shape();
  const From* input = context.Input<From>(0).data();
  To* output = context.Output<To>(0).data();
  const std::span<const float> scales = context.Input<float>(1);
  const std::span<const Q> zero_points = context.Input<Q>(2);
  const auto convert = [&](int64_t element, int64_t parameter) {
    output[element] = function(input[element], scales[parameter],
                               zero_points.empty() ? Q{0} : zero_points[parameter]);
  };
  if (scales.size() == 1) {
    return ParallelItems(context, ElementCount(shape), 1, [&](int64_t i) { convert(i, 0); });
  }
  const AroundAxis around(shape, ResolveAxis(quantization.axis, shape.size()));
  const int64_t block = quantization.block_size;
  ParallelItems(context, around.outer * around.size, around.inner, [&](int64_t row) {
    const int64_t position = row % around.size;
    const int64_t first =
        block == 0
            ? position
            : (row / around.size * CeilDiv(around.size, block) + position / block) * around.inner;
    for (int64_t i = 0; i < around.inner; ++i) {
      convert(row * around.inner + i, block == 0 ? first : first + i);
    }
  });
}

template <class Q>
void Quantize(const KernelContext& context) {
  Convert<float, Q, Q>(context, [](float x, float scale, Q zero_point) {
    const float steps = std::nearbyint(x / scale);
    if (std::isnan(steps)) return zero_point;
    return static_cast<Q>(std::clamp<float>(steps + zero_point, kLowest<Q>, kHighest<Q>));
  });
}

template <class Q>
void Dequantize(const KernelContext& context) {
  Convert<Q, float, Q>(context, [](Q x, float scale, Q zero_point) {
    return static_cast<float>(int64_t{x} - zero_point) * scale;
  });
}

void RequireFloat32(std::string_view what, ElementType type) {
  if (type != kFloat32) Fail(TENON_UNSUPPORTED, "no kernel for ", what, " of ", type);
}

}  // namespace

void CheckQuantize(PrepareContext& context) {
  RequireFloat32("a scale", context.input(1).type());
  const int64_t precision = context.attributes().Int("precision", 0);
  if (precision != 0) RequireFloat32("a precision", static_cast<ElementType>(precision));
  const ElementType type = context.output(0).type();
  if (!kResults.contains(type)) Fail(TENON_UNSUPPORTED, "no kernel for a result of ", type);
}

void CheckDequantize(PrepareContext& context) {
  RequireFloat32("a scale", context.input(1).type());
  RequireFloat32("a result", context.output(0).type());
}

Kernel MakeQuantize(PrepareContext& context) {
  Kernel kernel;
  Dispatch<kResults>(context.output(0).type(), [&]<class Q> { kernel.run = Quantize<Q>; });
  return kernel;
}

Kernel MakeDequantize(PrepareContext& context) {
  return KernelByType<kOnnxDequantizeLinearTypes>(context, []<class Q> { return Dequantize<Q>; });
}

}  // namespace tenon::cpu
