// Comparisons, Boolean operators and Where.

#include <functional>

#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {

Kernel MakeAnd(PrepareContext& context) {
  return Binary<kOnnxAndTypes>(context, std::logical_and());
}
Kernel MakeOr(PrepareContext& context) { return Binary<kOnnxOrTypes>(context, std::logical_or()); }
Kernel MakeXor(PrepareContext& context) {
  return Binary<kOnnxXorTypes>(context, std::not_equal_to());
}
Kernel MakeEqual(PrepareContext& context) {
  return Binary<kOnnxEqualTypes>(context, []<class T>(T a, T b) {
    if constexpr (std::is_same_v<T, TenonString>) {
      return View(a) == View(b);
    } else {
      return a == b;
    }
  });
}
Kernel MakeGreater(PrepareContext& context) {
  return Binary<kOnnxGreaterTypes>(context, std::greater());
}
Kernel MakeLess(PrepareContext& context) { return Binary<kOnnxLessTypes>(context, std::less()); }

Kernel MakeGreaterOrEqual(PrepareContext& context) {
  return Binary<kOnnxGreaterOrEqualTypes>(context, std::greater_equal());
}

Kernel MakeLessOrEqual(PrepareContext& context) {
  return Binary<kOnnxLessOrEqualTypes>(context, std::less_equal());
}

Kernel MakeWhere(PrepareContext& context) {
  using Select = decltype([](bool condition, auto a, auto b) { return condition ? a : b; });
  RowFunction function = nullptr;
  DispatchSize(SizeOf(context.output(0).type()),
               [&]<class Element> { function = ApplyToRow<Select, bool, Element, Element>; });
  return ElementwiseKernel(3, function);
}

}  // namespace tenon::cpu
