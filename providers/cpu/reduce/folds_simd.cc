#include "providers/cpu/reduce/folds.h"

#include <cmath>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/reduce/folds_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <Fold kFold, class V>
HWY_INLINE V Merge(V a, V b) {
  if constexpr (!IsExtreme(kFold)) {
    return kFold == Fold::kProduct ? hn::Mul(a, b) : hn::Add(a, b);
  } else if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::IfThenElse(hn::IsNaN(b), b, kFold == Fold::kMax ? AtLeast(a, b) : AtMost(a, b));
  } else {
    return kFold == Fold::kMax ? hn::Max(a, b) : hn::Min(a, b);
  }
}

// Without masked loads, loading a part of a vector takes so much code that all folds share it.
template <class D>
HWY_NOINLINE hn::Vec<D> LoadPieceByPiece(const hn::TFromD<D>* source, int64_t count) {
  return hn::LoadN(D(), source, count);
}

template <class D>
HWY_INLINE hn::Vec<D> LoadSome(D tag, const hn::TFromD<D>* source, int64_t count) {
  if constexpr (HWY_MEM_OPS_MIGHT_FAULT && hn::MaxLanes(D()) > 2) {
    return LoadPieceByPiece<D>(source, count);
  } else {
    return hn::LoadN(tag, source, count);
  }
}

// The steps of one fold, on vectors of totals.
template <Fold kFold, class T>
struct Steps {
  using Total = TotalOf<kFold, T>;
  using Totals = hn::ScalableTag<Total>;
  using Elements = hn::Rebind<T, Totals>;
  using V = hn::Vec<Totals>;
  static constexpr int64_t kWidth = hn::MaxLanes(Totals());

  static HWY_INLINE V Empty() { return hn::Set(Totals(), kEmptyTotal<kFold, T>); }

  static HWY_INLINE V Term(hn::Vec<Elements> elements) {
    V x;
    if constexpr (sizeof(T) < sizeof(Total)) {
      x = hn::PromoteTo(Totals(), elements);
    } else {
      x = elements;
    }
    if constexpr (kFold == Fold::kMagnitudes) x = hn::Abs(x);
    if constexpr (kFold == Fold::kSquares) x = hn::Mul(x, x);
    return x;
  }

  static HWY_INLINE V Load(const T* source) { return Term(hn::LoadU(Elements(), source)); }
  static HWY_INLINE V LoadFirst(const T* source, int64_t count) {
    return Term(LoadSome(Elements(), source, count));
  }

  // Folds four vectors pairwise, so that a total waits for only one operation in four.
  static HWY_INLINE V MergeFour(V a, V b, V c, V d) {
    return Merge<kFold>(Merge<kFold>(a, b), Merge<kFold>(c, d));
  }
  static HWY_INLINE V LoadFour(const T* x, int64_t step) {
    return MergeFour(Load(x), Load(x + step), Load(x + 2 * step), Load(x + 3 * step));
  }

  static HWY_INLINE Total MergeLanes(V lanes) {
    if constexpr (kFold == Fold::kProduct) {
      Total each[kWidth];
      hn::StoreU(lanes, Totals(), each);
      Total product = 1;
      for (const Total factor : each) product *= factor;
      return product;
    } else if constexpr (!IsExtreme(kFold)) {
      return hn::ReduceSum(Totals(), lanes);
    } else {
      if constexpr (hwy::IsFloat<T>()) {
        if (!hn::AllFalse(Totals(), hn::IsNaN(lanes))) return NAN;
      }
      return kFold == Fold::kMax ? hn::ReduceMax(Totals(), lanes) : hn::ReduceMin(Totals(), lanes);
    }
  }
};

template <Fold kFold, class T>
void FoldEachRow(const Slab& slab, void* erased_totals) {
  using S = Steps<kFold, T>;
  auto* totals = static_cast<S::Total*>(erased_totals);
  const auto [data, rows, width, pitch] = slab;
  const int64_t whole = width / S::kWidth * S::kWidth;
  const auto in_rest = hn::FirstN(typename S::Totals(), width - whole);
  for (int64_t row = 0; row < rows; ++row) {
    const T* x = static_cast<const T*>(data) + row * pitch;
    auto lanes = S::Empty();
    int64_t i = 0;
    for (; i + 4 * S::kWidth <= whole; i += 4 * S::kWidth) {
      lanes = Merge<kFold>(lanes, S::LoadFour(x + i, S::kWidth));
    }
    HWY_UNROLL(1)
    for (; i < whole; i += S::kWidth) lanes = Merge<kFold>(lanes, S::Load(x + i));
    if (i < width) {
      lanes = hn::IfThenElse(in_rest, Merge<kFold>(lanes, S::LoadFirst(x + i, width - i)), lanes);
    }
    totals[row] = MergeTotals<kFold>(totals[row], S::MergeLanes(lanes));
  }
}

template <Fold kFold, class T>
void FoldEachColumn(const Slab& slab, void* erased_totals) {
  using S = Steps<kFold, T>;
  constexpr typename S::Totals kTotals;
  auto* totals = static_cast<S::Total*>(erased_totals);
  const auto* x = static_cast<const T*>(slab.data);
  const int64_t rows = slab.rows;
  const int64_t pitch = slab.pitch;
  const int64_t whole = slab.width / S::kWidth * S::kWidth;
  const int64_t rest = slab.width - whole;
  // The last columns stay in a register, since a load has to wait long for a partial store.
  auto last = LoadSome(kTotals, totals + whole, rest);
  const auto add = [&](int64_t i, auto terms) TENON_INLINE_LAMBDA {
    hn::StoreU(Merge<kFold>(hn::LoadU(kTotals, totals + i), terms), kTotals, totals + i);
  };
  const auto last_of = [&](int64_t row) TENON_INLINE_LAMBDA {
    return S::LoadFirst(x + row * pitch + whole, rest);
  };
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4) {
    for (int64_t i = 0; i < whole; i += S::kWidth) add(i, S::LoadFour(x + row * pitch + i, pitch));
    if (rest == 0) continue;
    last = Merge<kFold>(
        last, S::MergeFour(last_of(row), last_of(row + 1), last_of(row + 2), last_of(row + 3)));
  }
  HWY_UNROLL(1)
  for (; row < rows; ++row) {
    for (int64_t i = 0; i < whole; i += S::kWidth) add(i, S::Load(x + row * pitch + i));
    if (rest > 0) last = Merge<kFold>(last, last_of(row));
  }
  hn::StoreN(last, kTotals, totals + whole, rest);
}

template <class Choice>
Folder MakeFolder() {
  using T = Choice::Element;
  return {FoldEachRow<Choice::kChosen, T>, FoldEachColumn<Choice::kChosen, T>};
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

// Joins two template arguments into one, since a comma cannot pass through TENON_DISPATCH.
template <Fold kFold, class T>
struct FoldChoice {
  static constexpr Fold kChosen = kFold;
  using Element = T;
};

}  // namespace

template <Fold kFold, class T>
Folder CompiledFolder([[maybe_unused]] Isa isa) {
  using Choice = FoldChoice<kFold, T>;
  // Models seldom have these folds, so they are not worth compiling for every instruction set.
  if constexpr (sizeof(T) == 2 || (std::is_unsigned_v<T> && sizeof(T) > 1) ||
                (std::is_integral_v<T> && kFold == Fold::kProduct)) {
    return HWY_STATIC_DISPATCH(MakeFolder<Choice>)();
  } else {
    return TENON_DISPATCH(isa, MakeFolder<Choice>)();
  }
}

// The linker drops the folds that no kernel of a reduced build uses.
#define TENON_FOLD(fold, T) template Folder CompiledFolder<Fold::fold, T>(Isa);
#define TENON_EXTREMES(T) TENON_FOLD(kMax, T) TENON_FOLD(kMin, T)
#define TENON_SUMS(T) TENON_FOLD(kSum, T) TENON_FOLD(kSquares, T) TENON_FOLD(kProduct, T)
#define TENON_ALL_FOLDS(T) TENON_EXTREMES(T) TENON_SUMS(T) TENON_FOLD(kMagnitudes, T)
TENON_ALL_FOLDS(float)
TENON_ALL_FOLDS(double)
TENON_ALL_FOLDS(int32_t)
TENON_ALL_FOLDS(int64_t)
TENON_SUMS(uint32_t)
TENON_EXTREMES(int8_t)
TENON_EXTREMES(int16_t)
TENON_EXTREMES(uint8_t)
TENON_EXTREMES(uint16_t)
TENON_EXTREMES(uint32_t)
TENON_EXTREMES(uint64_t)

}  // namespace tenon::cpu
#endif
