// Conversions between element types.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "hwy/base.h"
#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/elementwise/number_text.h"
#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/elementwise/halves.h"

namespace tenon::cpu {
namespace {

template <class To>
struct Convert {
  To operator()(Float16 value) const {
    return (*this)(hwy::F32FromF16(hwy::BitCastScalar<hwy::float16_t>(value.bits)));
  }
  To operator()(Bfloat16 value) const {
    return (*this)(hwy::F32FromBF16(hwy::BitCastScalar<hwy::bfloat16_t>(value.bits)));
  }

  template <class From>
  To operator()(From value) const {
    if constexpr (std::is_same_v<To, Float16>) {
      return {hwy::BitCastScalar<uint16_t>(hwy::F16FromF64(static_cast<double>(value)))};
    } else if constexpr (std::is_same_v<To, Bfloat16>) {
      return {hwy::BitCastScalar<uint16_t>(hwy::BF16FromF64(static_cast<double>(value)))};
    } else {
      return ConvertNumber<To>(value);
    }
  }
};

constexpr TypeSet kSources = kOnnxCastTypes | kOnnxCastLikeTypes;
constexpr TypeSet kResults =
    (kReals | kStrings) & (kOnnxCastKept.second | kOnnxCastLikeKept.second);
// Each pair of these has code of its own.
constexpr TypeSet kUsual = kNumbers | kBools | kHalves;
constexpr bool kHasOthers = ((kSources | kResults) & kUsual) != (kSources | kResults);
constexpr bool kHasFloat16 = (kSources | kResults).contains(kFloat16);

void CastOthers(const KernelContext& context) {
  const TensorView input = context.input(0);
  const TensorView output = context.output(0);
  const Rounding rounding = Rounding::Of(context.attributes());
  if (input.type() == output.type()) {
    std::memcpy(output.data(), input.data(), input.bytes());
  } else if (input.type() == kString) {
    ParseNumbers(input, output, rounding);
  } else if (output.type() == kString) {
    FormatNumbers(context, input, output);
  } else {
    // ONNX leaves a float that is out of range undefined. For the integers smaller than a byte, its
    // cases expect a wrapped number up to opset 25, and 0 from opset 28 on.
    const bool wraps = context.opset() < 28 || IsInteger(input.type()) ||
                       !IsInteger(output.type()) || Bits(output.type()) >= 8;
    // A range starts at a whole byte.
    ParallelRanges(context, CeilDiv(input.count(), 4), 64, [&](int64_t begin, int64_t end) {
      for (int64_t i = 4 * begin, last = std::min(4 * end, input.count()); i < last; ++i) {
        const double number = LoadNumber(input, i);
        const bool keeps = wraps || RoundedTo(output.type(), number) == std::trunc(number);
        StoreNumber(output.type(), output.data(), i, keeps ? number : 0, rounding);
      }
    });
  }
}

}  // namespace

void CheckCast(PrepareContext& context) {
  const ElementType type = context.output(0).type();
  if (!kResults.contains(type)) Fail(TENON_UNSUPPORTED, "no kernel for a result of ", type);
}

Kernel MakeCast(PrepareContext& context) {
  const ElementType from = context.input(0).type();
  const ElementType to = context.output(0).type();
  if (kHasOthers && (!kUsual.contains(from) || !kUsual.contains(to))) return {CastOthers};
  // The baseline has no instructions for it.
  if (kHasFloat16 && TypeSet{from, to} == TypeSet{kFloat16, kFloat32} &&
      IsaOf(context) != Isa::kBaseline) {
    return ElementwiseKernel(1, HalfConversion(IsaOf(context), /*widens=*/to == kFloat32));
  }
  RowFunction function = nullptr;
  Dispatch<kResults & kUsual>(to, [&]<class To> {
    function = RowFunctionOf<kSources & kUsual, 1>(context, Convert<To>());
  });
  return ElementwiseKernel(1, function);
}

}  // namespace tenon::cpu
