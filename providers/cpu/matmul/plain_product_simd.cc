#include "providers/cpu/matmul/plain_product.h"

#include <algorithm>
#include <type_traits>

#include "providers/cpu/common/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/matmul/plain_product_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "hwy/cache_control.h"
#include "providers/cpu/common/vectors-inl.h"

#ifndef TENON_CPU_PLAIN_PRODUCT_PART_
#define TENON_CPU_PLAIN_PRODUCT_PART_
namespace tenon::cpu {
namespace {

// The rows and columns of C that one call computes. The whole product's sizes choose the method, so
// no sum depends on how the threads divide C.
struct ProductPart {
  int64_t first_row;
  int64_t end_row;
  int64_t first_column;
  int64_t end_column;
};

}  // namespace
}  // namespace tenon::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class T>
class PlainKernel {
 public:
  PlainKernel(const PlainProduct<T>& product, const ProductPart& part) : p_(product), part_(part) {}

  HWY_INLINE void Run() const {
    if (p_.has_few_dots()) return Dots(/*along_rows=*/true);
    if (p_.is_tiny() && p_.columns <= 4) return Tiny(hn::CappedTag<T, 4>());
    if (p_.is_tiny() || p_.depth == 0) return Tiny(D());
    if constexpr (!std::is_same_v<T, float>) {
      if (!p_.is_light()) return Tiles();
    }
    p_.b_column_stride == 1 ? ScaledRows() : Dots(/*along_rows=*/false);
  }

 private:
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr int64_t kCount = hn::MaxLanes(D());

  // These access the first `count` lanes, or all if there are fewer.
  static HWY_INLINE V Load(const T* source, int64_t count) {
    return count >= kCount ? hn::LoadU(D(), source) : hn::LoadN(D(), source, count);
  }
  static HWY_INLINE void Store(V value, T* target, int64_t count) {
    count >= kCount ? hn::StoreU(value, D(), target) : hn::StoreN(value, D(), target, count);
  }

  // Keeps each vector of C in a register. The processor overlaps the sums of different rows.
  template <class Lanes>
  HWY_INLINE void Tiny(Lanes d) const {
    const PlainProduct<T> p = p_;
    for (int64_t j = part_.first_column; j < part_.end_column; j += hn::MaxLanes(d)) {
      const size_t count = std::min<size_t>(part_.end_column - j, hn::MaxLanes(d));
      for (int64_t i = part_.first_row, end = part_.end_row; i < end; ++i) {
        T* c = p.c + i * p.c_stride + j;
        auto sum = p.adds ? hn::LoadN(d, c, count) : hn::Zero(d);
#pragma GCC unroll 1
        for (int64_t k = 0; k < p.depth; ++k) {
          const auto b = hn::LoadN(d, p.b + k * p.b_depth_stride + j, count);
          sum = hn::MulAdd(hn::Set(d, p.a[i * p.a_stride + k]), b, sum);
        }
        hn::StoreN(sum, d, c, count);
      }
    }
  }

  // Adds multiples of a few rows of B at a time to C, so that B is read once and in order.
  HWY_NOINLINE void ScaledRows() const {
    constexpr int64_t kSteps = 4;
    const PlainProduct<T> p = p_;
    const int64_t columns = part_.end_column - part_.first_column;
    for (int64_t k = 0; k < p.depth; k += kSteps) {
      const int64_t steps = std::min(kSteps, p.depth - k);
      const T* b = p.b + k * p.b_depth_stride + part_.first_column;
      for (int64_t i = part_.first_row; i < part_.end_row; ++i) {
        const T* a = p.a + i * p.a_stride + k;
        T* c = p.c + i * p.c_stride + part_.first_column;
        for (int64_t j = 0; j < columns; j += kCount) {
          V sum = k > 0 || p.adds ? Load(c + j, columns - j) : hn::Zero(D());
#pragma GCC unroll 1
          for (int64_t step = 0; step < steps; ++step) {
            const T* row = b + step * p.b_depth_stride + j;
            hwy::Prefetch(row + 2 * kSteps * p.b_depth_stride);
            sum = hn::MulAdd(hn::Set(D(), a[step]), Load(row, columns - j), sum);
          }
          Store(sum, c + j, columns - j);
        }
      }
    }
  }

  // For a B whose columns are contiguous. One operand has few vectors, and the other's are read
  // once, four at a time. Those are the rows of A if `along_rows`, and otherwise the columns of B.
  HWY_NOINLINE void Dots(bool along_rows) const {
    struct Side {
      const T* data;
      int64_t stride, first, end, c_stride;
    };
    Side many = {p_.b, p_.b_column_stride, part_.first_column, part_.end_column, 1};
    Side few = {p_.a, p_.a_stride, part_.first_row, part_.end_row, p_.c_stride};
    if (along_rows) std::swap(many, few);
    constexpr int64_t kStreams = 4;
    const int64_t depth = p_.depth;
    const int64_t lead = std::min<int64_t>(2 * kStreams * many.stride, 4096);
    for (int64_t first = many.first; first < many.end; first += kStreams) {
      for (int64_t other = few.first; other < few.end; ++other) {
        V sums[kStreams];
        const T* streams[kStreams];
        TENON_UNROLL
        for (int64_t s = 0; s < kStreams; ++s) {
          sums[s] = hn::Zero(D());
          streams[s] = many.data + std::min(first + s, many.end - 1) * many.stride;
        }
        for (int64_t k = 0; k < depth; k += kCount) {
          const V x = Load(few.data + other * few.stride + k, depth - k);
          TENON_UNROLL
          for (int64_t s = 0; s < kStreams; ++s) {
            hwy::Prefetch(streams[s] + k + lead);
            sums[s] = hn::MulAdd(x, Load(streams[s] + k, depth - k), sums[s]);
          }
        }
        TENON_UNROLL
        for (int64_t s = 0; s < kStreams; ++s) {
          if (first + s >= many.end) break;
          T& c = p_.c[(first + s) * many.c_stride + other * few.c_stride];
          c = hn::ReduceSum(D(), sums[s]) + (p_.adds ? c : 0);
        }
      }
    }
  }

  // The tile of the float32 kernel; see gemm_panel_simd.cc. A block of B takes 32 kB.
  static constexpr int64_t kRows = 6;
  static constexpr int64_t kVectors = kRegisters >= 32 ? 4 : 2;
  static constexpr int64_t kWidth = kVectors * kCount;
  static constexpr int64_t kBlockDepth = (32 << 10) / sizeof(T) / kWidth;

  // Packs one block of B at a time, and multiplies all rows by it.
  HWY_NOINLINE void Tiles() const {
    HWY_ALIGN T block[kBlockDepth * kWidth];
    for (int64_t k = 0; k < p_.depth; k += kBlockDepth) {
      const int64_t depth = std::min(kBlockDepth, p_.depth - k);
      for (int64_t j = part_.first_column; j < part_.end_column; j += kWidth) {
        const int64_t columns = std::min(kWidth, part_.end_column - j);
        Pack(p_.b + k * p_.b_depth_stride + j * p_.b_column_stride, depth, columns, block);
        for (int64_t i = part_.first_row; i < part_.end_row; i += kRows) {
          const auto tile =
              columns <= kCount ? &PlainKernel::Tile<1> : &PlainKernel::Tile<kVectors>;
          (this->*tile)(p_.a + i * p_.a_stride + k, block, p_.c + i * p_.c_stride + j,
                        std::min(kRows, part_.end_row - i), depth, columns, k > 0 || p_.adds);
        }
      }
    }
  }

  void Pack(const T* b, int64_t depth, int64_t columns, T* block) const {
    const int64_t depth_stride = p_.b_depth_stride;
    const int64_t column_stride = p_.b_column_stride;
    if (columns < kWidth) std::fill_n(block, depth * kWidth, T{});
    if (column_stride == 1) {
      for (int64_t k = 0; k < depth; ++k, b += depth_stride, block += kWidth) {
        for (int64_t j = 0; j < columns; j += kCount) {
          hn::Store(Load(b + j, columns - j), D(), block + j);
        }
      }
      return;
    }
    // Eight rows at a time use up each cache line of B, and fill whole lines of the block.
    for (int64_t first = 0; first < depth; first += 8) {
      const int64_t end = std::min(first + 8, depth);
      for (int64_t j = 0; j < columns; ++j) {
        hwy::Prefetch(b + j * column_stride + first + 16);
#pragma GCC unroll 1
        for (int64_t k = first; k < end; ++k) block[k * kWidth + j] = b[j * column_stride + k];
      }
    }
  }

  // A short tile repeats its last row, and stores only the real ones.
  template <int64_t kUsed>
  void Tile(const T* a, const T* block, T* c, int64_t rows, int64_t depth, int64_t columns,
            bool adds) const {
    V sums[kRows][kUsed];
    const T* starts[kRows];
    const int64_t c_stride = p_.c_stride;
    TENON_UNROLL
    for (int64_t i = 0; i < kRows; ++i) {
      starts[i] = a + std::min(i, rows - 1) * p_.a_stride;
      TENON_UNROLL
      for (int64_t j = 0; j < kUsed; ++j) {
        sums[i][j] = hn::Zero(D());
        hwy::Prefetch(c + i * c_stride + j * kCount);
      }
    }
    for (int64_t k = 0; k < depth; ++k, block += kWidth) {
      TENON_UNROLL
      for (int64_t i = 0; i < kRows; ++i) {
        const V x = hn::Set(D(), starts[i][k]);
        TENON_UNROLL
        for (int64_t j = 0; j < kUsed; ++j) {
          sums[i][j] = hn::MulAdd(x, hn::Load(D(), block + j * kCount), sums[i][j]);
        }
      }
    }
    HWY_ALIGN T results[kRows][kUsed * kCount];
    TENON_UNROLL
    for (int64_t n = 0; n < kRows * kUsed; ++n) {
      hn::Store(sums[n / kUsed][n % kUsed], D(), results[n / kUsed] + n % kUsed * kCount);
    }
    for (int64_t i = 0; i < rows; ++i, c += c_stride) {
      for (int64_t j = 0; j < columns; j += kCount) {
        const V sum = hn::Load(D(), results[i] + j);
        Store(adds ? hn::Add(sum, Load(c + j, columns - j)) : sum, c + j, columns - j);
      }
    }
  }

  const PlainProduct<T> p_;
  const ProductPart part_;
};

template <class T>
void MultiplyPart(const PlainProduct<T>& product, const ProductPart& part) {
  PlainKernel<T>(product, part).Run();
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

template <class T>
void MultiplyPlain(Isa isa, const PlainProduct<T>& product) {
  TENON_DISPATCH(isa, MultiplyPart<T>)(product, {0, product.rows, 0, product.columns});
}

// A task has enough rows to repay packing B, and few enough for its part of A and C to stay in the
// cache. A product of few rows reads long pieces of B's rows instead.
template <class T>
void MultiplyPlain(const Context& context, const PlainProduct<T>& product) {
  const int64_t rows = std::min<int64_t>(product.rows, 384);
  const int64_t columns = std::min<int64_t>(
      product.columns,
      product.is_light() ? 64 * CeilDiv(product.columns, 64 * context.threads()) : 64);
  if (rows == 0 || columns == 0) return;
  const int64_t across = CeilDiv(product.columns, columns);
  const int64_t cost = rows * columns * product.depth / 4;
  ParallelItems(context, CeilDiv(product.rows, rows) * across, cost, [&](int64_t task) {
    const int64_t i = task / across * rows;
    const int64_t j = task % across * columns;
    TENON_DISPATCH(IsaOf(context), MultiplyPart<T>)(
        product, {i, std::min(i + rows, product.rows), j, std::min(j + columns, product.columns)});
  });
}

#define TENON_INSTANTIATE(T)                                \
  template void MultiplyPlain(Isa, const PlainProduct<T>&); \
  template void MultiplyPlain(const Context&, const PlainProduct<T>&);
TENON_INSTANTIATE(float)
TENON_INSTANTIATE(double)
TENON_INSTANTIATE(uint32_t)
TENON_INSTANTIATE(uint64_t)
#undef TENON_INSTANTIATE

}  // namespace tenon::cpu
#endif
