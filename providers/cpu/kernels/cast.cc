// Conversions between element types.

#include "hwy/base.h"
#include "providers/cpu/compute/elementwise.h"
#include "providers/cpu/compute/numbers.h"
#include "providers/cpu/kernels.h"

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
    (kNumbers | kBools | kHalves) & (kOnnxCastKept.second | kOnnxCastLikeKept.second);

}  // namespace

void CheckCast(PrepareContext& context) {
  const ElementType type = context.output(0).type();
  if (!kResults.contains(type)) Fail(TENON_UNSUPPORTED, "no kernel for a result of ", type);
}

Kernel MakeCast(PrepareContext& context) {
  RowFunction function = nullptr;
  Dispatch<kResults>(context.output(0).type(), [&]<class To> {
    function = RowFunctionOf<kSources, 1>(context, Convert<To>());
  });
  return ElementwiseKernel(1, function);
}

}  // namespace tenon::cpu
