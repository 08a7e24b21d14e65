// Comparisons, Boolean operators and Where.

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <utility>

#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// Serves a < b with the code of b > a.
Kernel WithSwappedOperands(RowFunction function) {
  Program program;
  program.Add(function, {Program::Input(1), Program::Input(0)});
  return std::move(program).AsKernel();
}

Kernel Lenient(Kernel kernel, uint32_t inputs) {
  kernel.lenient_inputs = inputs;
  return kernel;
}

template <class Function>
constexpr auto kOfBytes = [](uint8_t a, uint8_t b) -> uint8_t {
  return Function()(std::min<uint8_t>(a, 1), std::min<uint8_t>(b, 1));
};
constexpr auto kEqualTexts = [](TenonString a, TenonString b) { return View(a) == View(b); };
constexpr auto kSelect = [](uint8_t condition, auto a, auto b) { return condition != 0 ? a : b; };

// Whether Where is kept for some type whose elements have this many bits.
constexpr bool WhereHasBits(size_t bits) {
  for (int type = 0; type < 64; ++type) {
    const auto element = static_cast<ElementType>(type);
    if (kOnnxWhereTypes.contains(element) && Bits(element) == bits) return true;
  }
  return false;
}

template <class Element>
RowFunction SelectionOf(const Context& context) {
  if constexpr (WhereHasBits(8 * sizeof(Element))) {
    return VectorRow<decltype(kSelect), uint8_t, Element, Element>(context);
  }
  return nullptr;
}

}  // namespace

Kernel MakeAnd(PrepareContext& context) {
  return Lenient(Binary<kOnnxAndTypes>(context, kOfBytes<std::bit_and<>>), 0b11);
}

Kernel MakeNot(PrepareContext& context) {
  return Lenient(Unary<kOnnxNotTypes>(context, [](uint8_t x) { return x == 0; }), 0b1);
}

Kernel MakeOr(PrepareContext& context) {
  return Lenient(Binary<kOnnxOrTypes>(context, kOfBytes<std::bit_or<>>), 0b11);
}

Kernel MakeXor(PrepareContext& context) {
  return Lenient(Binary<kOnnxXorTypes>(context, kOfBytes<std::bit_xor<>>), 0b11);
}

Kernel MakeEqual(PrepareContext& context) {
  if (kOnnxEqualTypes.contains(kString) && context.input(0).type() == kString) {
    return ElementwiseKernel(2, ApplyToRow<decltype(kEqualTexts), TenonString, TenonString>);
  }
  return Binary<kOnnxEqualTypes&(kNumbers | kBools), Signless>(context, std::equal_to());
}

Kernel MakeGreater(PrepareContext& context) {
  return Binary<kOnnxGreaterTypes>(context, std::greater());
}

Kernel MakeGreaterOrEqual(PrepareContext& context) {
  return Binary<kOnnxGreaterOrEqualTypes>(context, std::greater_equal());
}

Kernel MakeLess(PrepareContext& context) {
  return WithSwappedOperands(RowFunctionOf<kOnnxLessTypes, 2>(context, std::greater()));
}

Kernel MakeLessOrEqual(PrepareContext& context) {
  return WithSwappedOperands(
      RowFunctionOf<kOnnxLessOrEqualTypes, 2>(context, std::greater_equal()));
}

// Where only moves elements, so it has code for each size rather than for each type.
Kernel MakeWhere(PrepareContext& context) {
  using Wide = std::array<uint64_t, 2>;
  const size_t size = SizeOf(context.output(0).type());
  const RowFunction select = size == 1   ? SelectionOf<uint8_t>(context)
                             : size == 2 ? SelectionOf<uint16_t>(context)
                             : size == 4 ? SelectionOf<uint32_t>(context)
                             : size == 8 ? SelectionOf<uint64_t>(context)
                                         : ApplyToRow<decltype(kSelect), uint8_t, Wide, Wide>;
  return Lenient(ElementwiseKernel(3, select), 0b1);
}

}  // namespace tenon::cpu
