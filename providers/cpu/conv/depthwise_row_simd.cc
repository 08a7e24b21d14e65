#include "providers/cpu/conv/depthwise_row.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/conv/depthwise_row_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// A tile is one vector of channels for this many adjacent outputs. The other half of the registers
// holds a pixel and up to seven weights.
constexpr int kPixels = kRegisters / 2;
using TileSums = Vector[kPixels];

// Kernels of width 3 have too little arithmetic to hide any overhead, so they have "plain" tiles as
// well. Those have a fixed size, which divides the usual widths, and meet the padding only with
// their first and last pixel.
constexpr int kPlainPixels = kPixels * 7 / 8;

// Adds the pixel in column x of a tile to each of the kCount windows that holds it.
template <int kStride, int kCount, int kTaps>
HWY_INLINE void AddPixel(const float* source, int x, const Vector (&taps)[kTaps], TileSums& sums) {
  Vector pixel = Whole::Load(source);  // NOLINT(misc-const-correctness)
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // The compiler would otherwise repeat the load as an operand of each FMA.
  asm("" : "+v"(pixel.raw));
#endif
  TENON_UNROLL
  for (int k = 0; k < kTaps; ++k) {
    const int p = (x - k) / kStride;
    if (x >= k && (x - k) % kStride == 0 && p < kCount) {
      sums[p] = hn::MulAdd(pixel, taps[k], sums[p]);
    }
  }
}

// Adds kTaps adjacent taps of every kernel row to a tile of `count` outputs, whose windows are
// kStride taps apart. Each pixel is loaded once, for all the windows that hold it. Testing it for
// padding costs a branch beside several FMAs, and lets the same code serve the image's edges.
template <int kTaps, int kStride>
HWY_INLINE void AddTaps(const OutputRow& row, const float* input, const float* weights,
                        int64_t first, int64_t count, TileSums& sums) {
  const int64_t step = kTaps == 1 ? row.window_step : row.tap_step;
  const auto end = static_cast<uint64_t>(
      std::clamp<int64_t>(first + ((count - 1) * kStride + kTaps) * step, 0, row.end));
  for (const KernelRow& kernel_row : row.kernel_rows) {
    Vector taps[kTaps];
    TENON_UNROLL
    for (int k = 0; k < kTaps; ++k) taps[k] = Whole::Load(weights + (kernel_row.tap + k) * kLanes);
    const float* pixels = input + kernel_row.input;
    int64_t offset = first;
    TENON_UNROLL
    for (int x = 0; x < (kPixels - 1) * kStride + kTaps; ++x, offset += step) {
      // This keeps the compiler from working out all addresses ahead, and spilling them.
      asm volatile("" : "+r"(offset), "+r"(pixels));
      if (HWY_UNLIKELY(static_cast<uint64_t>(offset) >= end)) {
        if (offset >= 0) break;
        continue;
      }
      AddPixel<kStride, kPixels>(pixels + offset, x, taps, sums);
    }
  }
}

template <int kStride>
HWY_INLINE void AddPlainTaps(const OutputRow& row, const float* input, const float* weights,
                             int64_t first, TileSums& sums) {
  constexpr int kLast = (kPlainPixels - 1) * kStride + 2;
  const int64_t step = row.tap_step;
  const bool has_last = first + kLast * step < row.end;
  for (const KernelRow& kernel_row : row.kernel_rows) {
    Vector taps[3];
    TENON_UNROLL
    for (int k = 0; k < 3; ++k) taps[k] = Whole::Load(weights + (kernel_row.tap + k) * kLanes);
    const float* pixel = input + (kernel_row.input + first + step);
    if (first >= 0) AddPixel<kStride, kPlainPixels>(pixel - step, 0, taps, sums);
    TENON_UNROLL
    for (int x = 1; x <= kLast; ++x, pixel += step) {
      asm volatile("" : "+r"(pixel));
      if (x < kLast || has_last) AddPixel<kStride, kPlainPixels>(pixel, x, taps, sums);
    }
  }
}

// Adds all taps, in the longest pieces that there is code for.
HWY_INLINE void AddKernel(const OutputRow& row, const float* input, const float* weights,
                          int64_t first, int64_t count, TileSums& sums) {
  const bool is_dense = row.window_step == row.tap_step;
  const bool is_halving = row.window_step == 2 * row.tap_step;
  for (int64_t left = row.kernel_width; left > 0;) {
    const auto add = [&]<int kTaps, int kStride>() TENON_INLINE_LAMBDA {
      AddTaps<kTaps, kStride>(row, input, weights, first, count, sums);
      weights += kTaps * kLanes;
      first += kTaps * row.tap_step;
      left -= kTaps;
    };
    if (is_dense && left >= 7) {
      add.template operator()<7, 1>();
    } else if (is_dense && left == 5) {
      add.template operator()<5, 1>();
    } else if (is_dense && left >= 3) {
      add.template operator()<3, 1>();
    } else if (is_halving && left == 5) {
      add.template operator()<5, 2>();
    } else if (is_halving && left >= 3) {
      add.template operator()<3, 2>();
    } else {
      add.template operator()<1, 1>();
    }
  }
}

// The rounds of a group read the same pixels again and again. If those are a multiple of 512 bytes
// apart, they share so few sets of the level-1 cache that they evict one another. So each tile
// first copies its vectors side by side.
class CompactTile {
 public:
  static bool Pays(const LaneWeights& weights, const OutputRow& row) {
    return weights.group >= 8 && row.window_step % (512 / sizeof(float)) == 0 && row.tap_step > 0 &&
           row.window_step % row.tap_step == 0 && std::ssize(row.kernel_rows) <= kMostRows &&
           (kPixels - 1) * (row.window_step / row.tap_step) + row.kernel_width <= kMostColumns;
  }

  CompactTile(const OutputRow& source, int64_t first, int64_t count)
      : source_(source), row_(source) {
    const int64_t step = source.tap_step;
    const int64_t skipped = CeilDiv(std::max<int64_t>(-first, 0), step);
    const int64_t reach = first + (count - 1) * source.window_step + source.kernel_width * step;
    first_ = first + skipped * step;
    for (size_t i = 0; i < source.kernel_rows.size(); ++i) {
      kernel_rows_[i] = {static_cast<int64_t>(i) * kMostColumns * kLanes,
                         source.kernel_rows[i].tap};
    }
    row_.input = pixels_;
    row_.kernel_rows = {kernel_rows_, source.kernel_rows.size()};
    row_.first = -skipped * kLanes;
    row_.end = CeilDiv(std::max<int64_t>(std::min(reach, source.end) - first_, 0), step) * kLanes;
    row_.tap_step = kLanes;
    row_.window_step = source.window_step / step * kLanes;
  }

  // Describes the copy. Its first output is the tile's first.
  const OutputRow& row() const { return row_; }

  // Copies one vector of channels.
  HWY_NOINLINE const float* Copy(int64_t channel) {
    const int64_t step = source_.tap_step;
    const int64_t end = row_.end;
    for (size_t i = 0; i < row_.kernel_rows.size(); ++i) {
      const float* from = source_.input + source_.kernel_rows[i].input + first_ + channel;
      float* to = pixels_ + kernel_rows_[i].input;
      for (int64_t x = 0; x < end; x += kLanes, from += step) {
        Whole::Store(Whole::Load(from), to + x);
      }
    }
    return pixels_;
  }

 private:
  static constexpr int64_t kMostRows = 9;
  static constexpr int64_t kMostColumns = 2 * kPixels + 3;

  HWY_ALIGN float pixels_[kMostRows * kMostColumns * kLanes];
  const OutputRow& source_;
  OutputRow row_;
  int64_t first_;  // The offset of the first pixel that is copied from each row.
  KernelRow kernel_rows_[kMostRows];
};

// The last vector may overlap the one before, unless that would add a residual twice.
HWY_INLINE bool StoresWholeVectors(const OutputRow& row) {
  return row.epilogue.residual == nullptr && row.channels >= kLanes;
}

// Stores `lanes.count` channels of each pixel, from the element `element` of the row on.
HWY_NOINLINE void StoreSome(const OutputRow& row, const float* sums, int64_t element, int64_t count,
                            Partial lanes) {
  const Epilogue& epilogue = row.epilogue;
  const Vector low = Splat(epilogue.activation.low);
  const Vector high = Splat(epilogue.activation.high);
  for (int64_t p = 0; p < count; ++p, element += row.output_step) {
    Vector sum = lanes.Load(sums + p * kLanes);
    if (epilogue.residual != nullptr) sum = hn::Add(sum, lanes.Load(epilogue.residual + element));
    lanes.Store(Bound(sum, low, high), row.output + element);
  }
}

// Computes all channels of `count` outputs, from the output `begin` on. kPlainStride is 0 unless
// the tile is plain.
template <int kPlainStride>
HWY_NOINLINE void ConvolveTile(const LaneWeights& packed, const OutputRow& row, int64_t begin,
                               int64_t count, CompactTile* compact) {
  constexpr int kMost = kPlainStride != 0 ? kPlainPixels : kPixels;
  const hn::RebindToSigned<Floats> ints;
  const auto lane = hn::Iota(ints, 0);
  const Epilogue& epilogue = row.epilogue;
  const OutputRow& source = compact != nullptr ? compact->row() : row;
  const int64_t first = source.first + (compact != nullptr ? 0 : begin * row.window_step);
  const int64_t step = row.output_step;
  const float* weights = packed.data;
  for (int64_t done = 0; done < row.channels; done += kLanes) {
    const int64_t channel = std::max<int64_t>(std::min(done, row.channels - kLanes), 0);
    const float* input = compact != nullptr ? compact->Copy(channel) : row.input + channel;
    const Vector bias = epilogue.bias != nullptr ? Whole::Load(epilogue.bias + channel) : Splat(0);
    TileSums sums;
    TENON_UNROLL
    for (Vector& sum : sums) sum = bias;
    int64_t rounds = packed.group;
    do {
      if constexpr (kPlainStride != 0) {
        AddPlainTaps<kPlainStride>(source, input, weights, first, sums);
      } else {
        AddKernel(source, input, weights, first, count, sums);
      }
      weights += packed.taps * kLanes;
      if (packed.group == 1) break;
      const auto next_in_group = hn::IndicesFromVec(
          Floats(), hn::BitwiseIfThenElse(hn::Set(ints, static_cast<int32_t>(packed.group - 1)),
                                          hn::Add(lane, hn::Set(ints, 1)), lane));
      TENON_UNROLL
      for (int p = 0; p < kMost; ++p) sums[p] = hn::TableLookupLanes(sums[p], next_in_group);
    } while (--rounds > 0);

    if (kPlainStride == 0 && !StoresWholeVectors(row)) {
      HWY_ALIGN float spilled[kPixels * kLanes];
      TENON_UNROLL
      for (int p = 0; p < kPixels; ++p) Whole::Store(sums[p], spilled + p * kLanes);
      StoreSome(row, spilled + (done - channel), begin * step + done, count,
                {static_cast<size_t>(std::min(kLanes, row.channels - done))});
      continue;
    }
    const Vector low = Splat(epilogue.activation.low);
    const Vector high = Splat(epilogue.activation.high);
    float* output = row.output + begin * step + channel;
    TENON_UNROLL
    for (int p = 0; p < kMost; ++p) {
      if (kPlainStride == 0 && p == count) break;
      asm volatile("" : "+r"(output));
      Whole::Store(Bound(sums[p], low, high), output);
      output += step;
    }
  }
}

// Returns the stride of a plain tile that starts at the output `begin`, or 0 if there is none.
int PlainStride(const OutputRow& row, int64_t begin) {
  const int64_t first = row.first + begin * row.window_step;
  if (row.kernel_width != 3 || row.count - begin < kPlainPixels || !StoresWholeVectors(row) ||
      first + row.tap_step < 0 ||
      first + (kPlainPixels - 1) * row.window_step + row.tap_step >= row.end) {
    return 0;
  }
  return row.window_step == row.tap_step ? 1 : row.window_step == 2 * row.tap_step ? 2 : 0;
}

void ConvolveTiles(Isa isa, const LaneWeights& weights, const OutputRow& row) {
  static constexpr std::array kTiles = {ConvolveTile<0>, ConvolveTile<1>, ConvolveTile<2>};
  const Activation& activation = row.epilogue.activation;
  for (int64_t begin = 0, count = 0; begin < row.count; begin += count) {
    // One full tile is faster than a plain one and a very short one.
    const int64_t left = row.count - begin;
    const int stride = left > kPlainPixels && left <= kPixels ? 0 : PlainStride(row, begin);
    count = stride != 0 ? kPlainPixels : CeilDiv(left, CeilDiv(left, kPixels));
    if (CompactTile::Pays(weights, row)) {
      CompactTile compact(row, row.first + begin * row.window_step, count);
      kTiles[stride](weights, row, begin, count, &compact);
    } else {
      kTiles[stride](weights, row, begin, count, nullptr);
    }
    if (!activation.needs_pass()) continue;
    float* tile = row.output + begin * row.output_step;
    const int64_t joined = row.output_step == row.channels ? count : 1;
    Activate(isa, activation, tile, tile, joined * row.channels, count / joined, row.output_step);
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "providers/cpu/matmul/gemm_panel.h"

namespace tenon::cpu {

LaneWeights::LaneWeights(const Packer& packer, size_t input, const std::string& layout,
                         int64_t channels, int64_t group, int64_t taps, Source source)
    : group(group), taps(taps) {
  const PanelLayout vectors = PanelLayoutOf(IsaOf(packer.context()));
  const int64_t lanes = vectors.lanes;
  data = packer.Pack(input, layout, vectors.padded(channels) * group * taps, [&](float* packed) {
    for (int64_t done = 0; done < channels; done += lanes) {
      const int64_t first = std::max<int64_t>(std::min(done, channels - lanes), 0);
      for (int64_t round = 0; round < group; ++round, packed += taps * lanes) {
        for (int64_t lane = 0; lane < lanes; ++lane) {
          const int64_t own = lane % group;
          const int64_t output = (first + lane - own + (own + round) % group) % channels;
          for (int64_t tap = 0; tap < taps; ++tap) {
            packed[tap * lanes + lane] = source(output, own, tap);
          }
        }
      }
    }
  });
}

void ConvolveRow(Isa isa, const LaneWeights& weights, const OutputRow& row) {
  if (row.count > 0) TENON_DISPATCH(isa, ConvolveTiles)(isa, weights, row);
}

}  // namespace tenon::cpu
#endif
