#include "providers/cpu/matmul/sparse_product.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/matmul/sparse_product_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "hwy/cache_control.h"
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// Every step of the inner loops multiplies four values of S into four independent rows of sums.
// This is the most vectors in such a row that the registers can hold.
constexpr int kMostVectors = kRegisters >= 32 ? 4 : 3;
constexpr int64_t kGroup = 64;  // How many rows of Y are computed before they are stored.
// The floats in one band of a tile's rows. They fill most of a level-1 cache.
constexpr int64_t kBand = (kLanes == 16 ? 10 : 7) << 10;

// The micro-kernels for a tile that is kVectors vectors wide. D is Highway's tag for the vector
// type.
template <class D, int kVectors>
class Tile {
 public:
  static bool Fill(const SparseProduct& product, const SparseTile& tile) {
    const int64_t depth = product.s.columns;
    std::fill(tile.buffer + depth * kWidth, tile.buffer + TileDepth(product.s) * kWidth, 0.0F);
    if (product.transposed) return FillTransposed(product, tile);
    for (int64_t k = 0; k < depth; ++k) {
      const float* row = product.x + k * product.x_stride + tile.first;
      for (int64_t j = 0; j < kWidth; j += kSide) {
        hn::Store(LoadUpTo(row + j, tile.count - j), D(), tile.buffer + k * kWidth + j);
      }
    }
    return false;
  }

  static void Multiply(Isa isa, const SparseProduct& product, const SparseTile& tile, int64_t begin,
                       int64_t end) {
    const SparseMatrix& s = product.s;
    const auto rows = s.block.rows == 1 ? (s.block.columns == 1 ? RowBlocks<1> : RowBlocks<4>)
                                        : (s.block.columns == 1 ? Blocks<true> : Blocks<false>);
    HWY_ALIGN float sums[kGroup * kWidth] = {};
    for (int64_t row = begin; row < end; row += kGroup) {
      const int64_t count = std::min(kGroup, end - row);
      rows(s, tile.buffer, row, row + count, sums);
      if (product.transposed) {
        StoreTransposed(isa, product, tile, row, count, sums);
        continue;
      }
      for (int64_t i = 0; i < count; ++i) {
        std::copy_n(sums + i * kWidth, tile.count,
                    product.y + (row + i) * product.y_stride + tile.first);
      }
    }
  }

 private:
  using V = hn::Vec<D>;
  using Sums = V[4][kVectors];
  static constexpr int64_t kSide = hn::MaxLanes(D());
  static constexpr int64_t kWidth = kVectors * kSide;

  static HWY_INLINE V LoadUpTo(const float* source, int64_t count) {
    return count >= kSide ? hn::LoadU(D(), source) : hn::LoadN(D(), source, count);
  }

  static HWY_INLINE void Transpose(V (&square)[kSide]) {
    TENON_UNROLL
    for (int64_t round = 1; round < kSide; round *= 2) {
      V mixed[kSide];
      TENON_UNROLL
      for (int i = 0; i < kSide / 2; ++i) {
        mixed[2 * i] = hn::InterleaveWholeLower(D(), square[i], square[i + kSide / 2]);
        mixed[2 * i + 1] = hn::InterleaveWholeUpper(D(), square[i], square[i + kSide / 2]);
      }
      TENON_UNROLL
      for (int i = 0; i < kSide; ++i) square[i] = mixed[i];
    }
  }

  // Transposes stored rows of X into the tile, repeating the last one to fill the tile's width. The
  // sum of all elements reveals whether any of them may be infinite or NaN.
  static bool FillTransposed(const SparseProduct& product, const SparseTile& tile) {
    const int64_t depth = product.s.columns;
    V totals[2] = {hn::Zero(D()), hn::Zero(D())};
    for (int64_t j = 0; j < kWidth; j += kSide) {
      const float* rows[kSide];
      for (int64_t i = 0; i < kSide; ++i) {
        rows[i] = product.x_row(tile.first + std::min(j + i, tile.count - 1));
      }
      float* target = tile.buffer + j;
      for (int64_t k = 0; k < depth; k += kSide) {
        V square[kSide];
        TENON_UNROLL
        for (int i = 0; i < kSide; ++i) square[i] = LoadUpTo(rows[i] + k, depth - k);
        Transpose(square);
        TENON_UNROLL
        for (int i = 0; i < kSide; ++i) {
          hn::Store(square[i], D(), target + (k + i) * kWidth);
          totals[i % 2] = hn::Add(totals[i % 2], square[i]);
        }
      }
    }
    return !std::isfinite(hn::ReduceSum(D(), hn::Add(totals[0], totals[1])));
  }

  static void StoreTransposed(Isa isa, const SparseProduct& product, const SparseTile& tile,
                              int64_t first, int64_t count, const float* sums) {
    const int64_t stride = product.y_stride;
    const Epilogue epilogue = product.epilogue.From(first, tile.first * stride + first);
    float* y = product.y + tile.first * stride + first;
    const V low = hn::Set(D(), epilogue.activation.low);
    const V high = hn::Set(D(), epilogue.activation.high);
    for (int64_t j = 0; j < tile.count; j += kSide) {
      const int64_t rows = tile.count - j;
      for (int64_t column = 0; column < count; column += kSide) {
        const int64_t left = count - column;
        const V bias =
            epilogue.bias != nullptr ? LoadUpTo(epilogue.bias + column, left) : hn::Zero(D());
        V square[kSide];
        TENON_UNROLL
        for (int i = 0; i < kSide; ++i) square[i] = hn::Load(D(), sums + (column + i) * kWidth + j);
        Transpose(square);
        TENON_UNROLL
        for (int i = 0; i < kSide; ++i) {
          if (i >= rows) break;
          const int64_t at = (j + i) * stride + column;
          V value = hn::Add(square[i], bias);
          if (epilogue.residual != nullptr) {
            value = hn::Add(value, LoadUpTo(epilogue.residual + at, left));
          }
          value = Bound(value, low, high);
          if (left >= kSide) {
            hn::StoreU(value, D(), y + at);
          } else {
            hn::StoreN(value, D(), y + at, left);
          }
        }
      }
    }
    if (epilogue.activation.needs_pass()) {
      Activate(isa, epilogue.activation, y, y, count, tile.count, stride);
    }
  }

  static HWY_INLINE void Clear(Sums& sums) {
    TENON_UNROLL
    for (int i = 0; i < 4 * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(D());
  }

  static HWY_INLINE void Add(V (&sums)[kVectors], float value, const float* row) {
    TENON_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      sums[j] = hn::MulAdd(hn::Set(D(), value), hn::Load(D(), row + j * kSide), sums[j]);
    }
  }

  static HWY_INLINE void StoreTotal(const Sums& sums, float* target) {
    TENON_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      hn::Store(hn::Add(hn::Add(sums[0][j], sums[1][j]), hn::Add(sums[2][j], sums[3][j])), D(),
                target + j * kSide);
    }
  }

  // Continues the sums `so_far` of one row of 1 x kRun blocks, from block `e`. It takes whole steps
  // of four values, and stops near the block column `limit`. Returns the first block that is left.
  template <int kRun>
  static HWY_INLINE int64_t Advance(const SparseMatrix& s, const float* x, int64_t e, int64_t end,
                                    int64_t limit, const float* so_far, Sums& sums) {
    Clear(sums);
    TENON_UNROLL
    for (int j = 0; j < kVectors; ++j) sums[0][j] = hn::Load(D(), so_far + j * kSide);
    for (; e + 4 / kRun <= end && s.indices[e + 1 / kRun] < limit; e += 4 / kRun) {
      TENON_UNROLL
      for (int i = 0; i < 4; ++i) {
        Add(sums[i], s.values[e * kRun + i],
            x + (int64_t{s.indices[e + i / kRun]} * kRun + i % kRun) * kWidth);
      }
    }
    return e;
  }

  // The kernel for blocks of 1x1 or 1x4. It loads a vector of the tile for every multiply-add, and
  // the level-2 cache is too slow for that. So all rows of S go through one band of the tile before
  // the next band, provided that each row has enough values in a band.
  template <int kRun>
  static void RowBlocks(const SparseMatrix& given, const float* x, int64_t begin, int64_t end,
                        float* target) {
    const SparseMatrix s = given;  // The stores below cannot alias a local copy.
    const int64_t bands =
        std::min(CeilDiv(s.columns * kWidth, kBand), s.blocks() * kRun / (12 * s.rows));
    const int32_t* ends = s.offsets + begin + 1;
    int64_t next[kGroup];
    std::copy(s.offsets + begin, s.offsets + end, next);
    std::fill_n(target, (end - begin) * kWidth, 0.0F);
    for (int64_t band = 1; band < bands; ++band) {
      const int64_t limit = s.block_columns() * band / bands;
      for (int64_t row = 0; row < end - begin; ++row) {
        Sums sums;
        next[row] = Advance<kRun>(s, x, next[row], ends[row], limit, target + row * kWidth, sums);
        StoreTotal(sums, target + row * kWidth);
      }
    }
    // The last, incomplete step of a row is padded with zeros, since a branch on the number of
    // remaining values would be mispredicted.
    const auto zeros = static_cast<int32_t>(TileDepth(s) - 1);
    for (int64_t row = 0; row < end - begin; ++row) {
      Sums sums;
      const int64_t e =
          Advance<kRun>(s, x, next[row], ends[row], INT64_MAX, target + row * kWidth, sums);
      TENON_UNROLL
      for (int i = 0; i < 4 / kRun - 1; ++i) {
        const float* const value[] = {x + zeros * kWidth, s.values + e + i};
        const int32_t* const index[] = {&zeros, s.indices + e + i};
        const size_t exists = e + i < ends[row] ? 1 : 0;
        Add(sums[i], *value[exists], x + *index[exists] * kWidth);
      }
      StoreTotal(sums, target + row * kWidth);
    }
  }

  // The kernel for blocks of 4x1 (kIsNarrow) and for square blocks. It computes four rows at a
  // time.
  template <bool kIsNarrow>
  static void Blocks(const SparseMatrix& s, const float* x, int64_t begin, int64_t end,
                     float* target) {
    const int64_t height = kIsNarrow ? 4 : s.block.rows;
    const int64_t width = kIsNarrow ? 1 : s.block.columns;
    for (int64_t row = begin; row < end; row += 4, target += 4 * kWidth) {
      Sums sums;
      Clear(sums);
      const int32_t* offsets = s.offsets + row / height;
      const float* values = s.values + (offsets[0] * height + row % height) * width;
      // The values of the next row of blocks start this far ahead, and are prefetched.
      const int64_t ahead = (offsets[1] - offsets[0]) * height * width;
      for (int64_t e = offsets[0]; e < offsets[1]; ++e, values += height * width) {
        const int64_t first = s.indices[e] * width;
        for (int64_t k = 0; k < (kIsNarrow ? 1 : std::min(width, s.columns - first)); ++k) {
          hwy::Prefetch(values + ahead + 4 * k);
          TENON_UNROLL
          for (int i = 0; i < 4; ++i) Add(sums[i], values[i * width + k], x + (first + k) * kWidth);
        }
      }
      TENON_UNROLL
      for (int i = 0; i < 4 * kVectors; ++i) {
        hn::Store(sums[i / kVectors][i % kVectors], D(), target + i * kSide);
      }
    }
  }
};

// Calls `body` with the Tile type for `count` columns. A few columns get narrow vectors, which
// keeps the tile small enough for the level-1 cache.
template <class Body>
auto WithTile(int64_t count, const Body& body) {
  if (count <= 4) return body(Tile<hn::CappedTag<float, 4>, 1>());
  if (count <= std::min<int64_t>(8, kLanes)) return body(Tile<hn::CappedTag<float, 8>, 1>());
  if (count <= kLanes) return body(Tile<Floats, 1>());
  if (count <= 2 * kLanes) return body(Tile<Floats, 2>());
  if (count <= 3 * kLanes) return body(Tile<Floats, 3>());
  return body(Tile<Floats, kMostVectors>());
}

int64_t MostVectors() { return kMostVectors; }

bool Fill(const SparseProduct& product, const SparseTile& tile) {
  return WithTile(tile.count, [&](auto kind) { return kind.Fill(product, tile); });
}

void Multiply(Isa isa, const SparseProduct& product, const SparseTile& tile, int64_t begin,
              int64_t end) {
  WithTile(tile.count, [&](auto kind) { kind.Multiply(isa, product, tile, begin, end); });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

int64_t MostTileVectors(Isa isa) { return TENON_DISPATCH(isa, MostVectors)(); }

bool FillSparseTile(Isa isa, const SparseProduct& product, const SparseTile& tile) {
  return TENON_DISPATCH(isa, Fill)(product, tile);
}

void MultiplySparseTile(Isa isa, const SparseProduct& product, const SparseTile& tile,
                        int64_t begin, int64_t end) {
  TENON_DISPATCH(isa, Multiply)(isa, product, tile, begin, end);
}

}  // namespace tenon::cpu
#endif
