#include "providers/cpu/common/shuffles.h"

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/common/shuffles_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class D>
HWY_INLINE hn::Vec<D> LoadAnywhere(D tag, const void* source) {
  return hn::BitCast(tag,
                     hn::LoadU(hn::Repartition<uint8_t, D>(), static_cast<const uint8_t*>(source)));
}

template <class D>
HWY_INLINE void StoreAnywhere(D /*tag*/, hn::Vec<D> value, void* target) {
  const hn::Repartition<uint8_t, D> bytes;
  hn::StoreU(hn::BitCast(bytes, value), bytes, static_cast<uint8_t*>(target));
}

// SSE2 has no shuffle that follows a table. The others shuffle bytes within 128 bits, and words
// within a whole vector.
constexpr bool kShufflesBytes = HWY_TARGET != HWY_SSE2;
constexpr bool kShufflesWords = kLanes > 4;

int VectorBytes(int lane_bytes) {
  if (lane_bytes == 1) return kShufflesBytes ? 16 : 0;
  return kShufflesWords ? 4 * kLanes : 0;
}

// Returns `others` with the lanes that `table` picks from `source`. Those must be zero in `others`.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V Pick(D tag, V source, V table, V others) {
  if constexpr (sizeof(hn::TFromD<D>) == 1) {
    return hn::Or(others, hn::TableLookupBytesOr0(source, table));
  } else {
    const V lanes = hn::And(table, hn::Set(tag, kLanes - 1));
    return hn::IfNegativeThenElse(table, others,
                                  hn::TableLookupLanes(source, hn::IndicesFromVec(tag, lanes)));
  }
}

// The last group of rows overlaps the one before it.
template <class D, int kLoads>
void ShuffleRows(const Shuffle& shuffle, int64_t target_offset, int64_t source_offset,
                 int64_t begin, int64_t end) {
  const D tag;
  const int64_t group = shuffle.rows;
  const int stores = shuffle.store_count;
  // The processor loads the lines of one target in time, but not those of several at this pace.
  const int64_t ahead = shuffle.target_count > 1 && shuffle.lane_bytes > 1 ? 1024 : 0;
  for (int64_t next = begin; next < end; next += group) {
    const int64_t row = std::min(next, end - group);
    hn::Vec<D> loaded[kLoads];
    TENON_UNROLL
    for (int i = 0; i < kLoads; ++i) {
      const auto [address, step] = shuffle.loads[i];
      loaded[i] = LoadAnywhere(tag, address + (source_offset + row * step));
    }
#pragma GCC unroll 1
    for (int store = 0; store < stores; ++store) {
      auto value = hn::Zero(tag);
      TENON_UNROLL
      for (int i = 0; i < kLoads; ++i) {
        value = Pick(tag, loaded[i], LoadAnywhere(tag, shuffle.tables[store * kLoads + i]), value);
      }
      const auto [address, step] = shuffle.stores[store];
      std::byte* target = address + (target_offset + row * step);
      StoreAnywhere(tag, value, target);
      if (ahead != 0) __builtin_prefetch(target + ahead, 1);
    }
  }
}

template <class D>
constexpr std::array kShuffles = {ShuffleRows<D, 1>, ShuffleRows<D, 2>, ShuffleRows<D, 3>,
                                  ShuffleRows<D, 4>};

Shuffle::Function ChooseShuffle(const Shuffle& shuffle) {
  if constexpr (kShufflesBytes) {
    using Bytes = hn::Full128<int8_t>;
    using Words = std::conditional_t<kShufflesWords, hn::ScalableTag<int32_t>, Bytes>;
    // NOLINTNEXTLINE(misc-redundant-expression): the two tables differ in their lanes.
    return (shuffle.lane_bytes == 1 ? kShuffles<Bytes> : kShuffles<Words>)[shuffle.load_count - 1];
  }
  return nullptr;
}

// Each round interleaves the first half of the vectors with the second, which moves one bit of an
// element's row number into its column number.
template <class D>
HWY_INLINE void TransposeTile(std::byte* target, int64_t target_stride, const std::byte* source,
                              int64_t source_stride) {
  constexpr int kSide = hn::MaxLanes(D());
  const D tag;
  hn::Vec<D> tile[kSide];
  TENON_UNROLL
  for (int i = 0; i < kSide; ++i, source += source_stride) tile[i] = LoadAnywhere(tag, source);
  TENON_UNROLL
  for (int round = 1; round < kSide; round *= 2) {
    hn::Vec<D> mixed[kSide];
    TENON_UNROLL
    for (int i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveWholeLower(tag, tile[i], tile[i + kSide / 2]);
      mixed[2 * i + 1] = hn::InterleaveWholeUpper(tag, tile[i], tile[i + kSide / 2]);
    }
    TENON_UNROLL
    for (int i = 0; i < kSide; ++i) tile[i] = mixed[i];
  }
  TENON_UNROLL
  for (int i = 0; i < kSide; ++i, target += target_stride) StoreAnywhere(tag, tile[i], target);
}

// The last tiles overlap their neighbours.
template <class D>
HWY_NOINLINE bool TransposeWith(const Transposition& task) {
  constexpr int64_t kSide = hn::MaxLanes(D());
  constexpr int64_t kSize = sizeof(hn::TFromD<D>);
  // A band of rows uses up each cache line of the source before it moves on.
  constexpr int64_t kBand = 64 / kSize;
  auto [target, target_stride, source, source_stride, rows, columns, matrices] = task;
  if (rows < kSide || columns < kSide) return false;
  for (; matrices.size-- > 0; target += matrices.target, source += matrices.source) {
    for (int64_t band = 0; band < rows; band += kBand) {
      for (int64_t column = 0; column < columns; column += kSide) {
        const int64_t j = std::min(column, columns - kSide);
        // The processor foresees no walk down the rows of the source.
        for (int64_t k = j; k < j + kSide && band + 2 * kBand <= rows; ++k) {
          __builtin_prefetch(source + k * source_stride + (band + 2 * kBand - 1) * kSize, 0, 2);
        }
        for (int64_t row = band; row < std::min(band + kBand, rows); row += kSide) {
          const int64_t i = std::min(row, rows - kSide);
          TransposeTile<D>(target + i * target_stride + j * kSize, target_stride,
                           source + j * source_stride + i * kSize, source_stride);
        }
      }
    }
  }
  return true;
}

// Whole vectors of smaller elements would make tiles too large for the registers.
bool TransposeWide(int64_t element_size, const Transposition& task) {
  if (element_size == 4) return TransposeWith<hn::ScalableTag<uint32_t>>(task);
  return element_size == 8 && TransposeWith<hn::ScalableTag<uint64_t>>(task);
}

template <class T>
bool TransposeNarrow(const Transposition& task) {
  return TransposeWith<hn::Full128<T>>(task);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

int ShuffleBytes(Isa isa, int lane_bytes) { return TENON_DISPATCH(isa, VectorBytes)(lane_bytes); }

Shuffle::Function ShuffleFunction(Isa isa, const Shuffle& shuffle) {
  return TENON_DISPATCH(isa, ChooseShuffle)(shuffle);
}

bool TransposeInTiles(const Transposition& task) {
  return HWY_STATIC_DISPATCH(TransposeNarrow<uint32_t>)(task);
}

bool TransposeInTiles(Isa isa, int64_t element_size, const Transposition& task) {
  if (element_size == 1) return HWY_STATIC_DISPATCH(TransposeNarrow<uint8_t>)(task);
  if (element_size == 2) return HWY_STATIC_DISPATCH(TransposeNarrow<uint16_t>)(task);
  return TENON_DISPATCH(isa, TransposeWide)(element_size, task) ||
         (element_size == 4 && TransposeInTiles(task));
}

}  // namespace tenon::cpu
#endif
