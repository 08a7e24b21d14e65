// 3x3 convolution by Winograd's minimal filtering. Transformed, a tile's positions no longer mix,
// so each is one matrix product of [tiles, inputs] by [inputs, outputs]. Tiles of 2x2 need 2.25
// times fewer multiplications than the direct way, and tiles of 4x4 four times fewer.

#include <algorithm>
#include <array>

#include "providers/cpu/compute/convolution.h"
#include "providers/cpu/compute/gemm.h"
#include "providers/cpu/compute/parallel.h"
#include "providers/cpu/simd/winograd_tile.h"

namespace tenon::cpu {
namespace {

class Winograd final : public Convolution {
 public:
  Winograd(Isa isa, const Filter& filter, int size)
      : isa_(isa),
        inputs_(filter.inputs),
        outputs_(filter.outputs),
        size_(size),
        positions_(static_cast<int64_t>(size + 2) * (size + 2)),
        matrix_size_(PackedSize(isa, inputs_, outputs_)) {}

  std::string layout() const override { return Text("winograd/", size_); }
  int64_t packed_size() const override { return positions_ * matrix_size_; }

  void Pack(const Context& context, const void* weights, float* packed) const override {
    constexpr int64_t kTaps = 9;
    const PanelLayout layout = PanelLayoutOf(isa_);
    const Matrix first_tap = {weights, inputs_, outputs_, kTaps, kTaps * inputs_};
    const int64_t panel_size = inputs_ * layout.width;
    auto* staging = context.Scratch<float>(context.threads() * kTaps * panel_size);
    context.ParallelFor(layout.count(outputs_), [&](int64_t panel, int worker) {
      float* taps = staging + worker * kTaps * panel_size;
      Matrix part = first_tap.Advanced(panel * layout.width * first_tap.column_stride);
      part.columns = std::min(layout.width, outputs_ - panel * layout.width);
      const int64_t size = PackedSize(isa_, inputs_, part.columns);
      for (int64_t tap = 0; tap < kTaps; ++tap) {
        cpu::Pack(isa_, part.Advanced(tap), taps + tap * size);
      }
      TransformWeights(isa_, size_, taps, size, packed + panel * panel_size, matrix_size_);
    });
  }

  // A large image is cut into blocks of tiles, each of which one thread takes through all three
  // stages while it is in the cache. A small one is a single block, whose stages are then parallel,
  // so that the threads read different weights.
  void Run(const Context& context, const ConvolutionRun& run) const override {
    constexpr int64_t kBlockTiles = 4 * kTileRows;
    const int64_t tiles = run.batch * TilesAlong(run, 0) * TilesAlong(run, 1);
    const int64_t threads = context.threads();
    const int64_t blocks =
        tiles < 3 * kBlockTiles * threads ? 1 : tiles / (kBlockTiles * threads) * threads;
    const int64_t most = CeilDiv(tiles, blocks);
    const int64_t worker_size =
        positions_ * (PositionStride(most, inputs_) + PositionStride(most, outputs_));
    auto* scratch = context.Scratch<float>(std::min(blocks, threads) * worker_size);
    auto* zeros = context.Scratch<float>(inputs_);
    std::fill_n(zeros, inputs_, 0.0F);
    context.ParallelFor(blocks, [&](int64_t block, int worker) {
      const int64_t first = tiles * block / blocks;
      RunBlock(context, run, first, tiles * (block + 1) / blocks - first,
               scratch + worker * worker_size, zeros);
    });
  }

 private:
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  // An odd number of cache lines, so that a tile's positions fall into different sets.
  static int64_t PositionStride(int64_t tiles, int64_t channels) {
    constexpr int64_t kLine = 16;
    return (CeilDiv(tiles * channels, kLine) | 1) * kLine;
  }

  int64_t TilesAlong(const ConvolutionRun& run, size_t axis) const {
    return CeilDiv(run.window.output[axis], size_);
  }

  Corner CornerOf(const ConvolutionRun& run, int64_t tile) const {
    const int64_t row = tile / TilesAlong(run, 1);
    return {row / TilesAlong(run, 0), row % TilesAlong(run, 0) * size_,
            tile % TilesAlong(run, 1) * size_};
  }

  void RunBlock(const Context& context, const ConvolutionRun& run, int64_t first, int64_t count,
                float* scratch, const float* zeros) const {
    const int64_t in_stride = PositionStride(count, inputs_);
    const int64_t out_stride = PositionStride(count, outputs_);
    float* products = scratch + positions_ * in_stride;
    ParallelItems(context, count, positions_ * inputs_, [&](int64_t i) {
      ReadTile(run, CornerOf(run, first + i), zeros, scratch + i * inputs_, in_stride);
    });
    MultiplyAll(context, positions_, [&](int64_t position) {
      return Product{.rows = count,
                     .columns = outputs_,
                     .depth = inputs_,
                     .a = scratch + position * in_stride,
                     .a_stride = inputs_,
                     .b = run.weights + position * matrix_size_,
                     .c = products + position * out_stride,
                     .c_stride = outputs_};
    });
    ParallelItems(context, count, positions_ * outputs_, [&](int64_t i) {
      WriteTile(run, CornerOf(run, first + i), products + i * outputs_, out_stride);
    });
  }

  void ReadTile(const ConvolutionRun& run, Corner corner, const float* zeros, float* positions,
                int64_t stride) const {
    const int64_t height = run.window.input[0];
    const int64_t width = run.window.input[1];
    const int64_t top = corner.y - run.window.before[0];
    const int64_t left = corner.x - run.window.before[1];
    std::array<const float*, kMaxPositions> pixels;
    const float** next = pixels.data();
    for (int64_t y = top; y < top + size_ + 2; ++y) {
      for (int64_t x = left; x < left + size_ + 2; ++x) {
        const bool inside = y >= 0 && y < height && x >= 0 && x < width;
        *next++ = inside ? run.input + ((corner.image * height + y) * width + x) * inputs_ : zeros;
      }
    }
    TransformInputTile(isa_, size_, pixels.data(), inputs_, positions, stride);
  }

  void WriteTile(const ConvolutionRun& run, Corner corner, const float* positions,
                 int64_t stride) const {
    const int64_t height = run.window.output[0];
    const int64_t width = run.window.output[1];
    const int64_t offset = ((corner.image * height + corner.y) * width + corner.x) * outputs_;
    TransformOutputTile(isa_, size_, positions, stride,
                        {.pixels = run.output + offset,
                         .row_stride = width * outputs_,
                         .channels = outputs_,
                         .rows = std::min<int64_t>(size_, height - corner.y),
                         .columns = std::min<int64_t>(size_, width - corner.x),
                         .epilogue = run.epilogue.From(0, offset)});
  }

  Isa isa_;
  int64_t inputs_;
  int64_t outputs_;
  int size_;
  int64_t positions_;
  int64_t matrix_size_;
};

// The time for one pair of input and output channel, in multiplications. Weights grow with the
// number of positions, and on a small image reading them takes longer than using them.
double Cost(double positions, double rows, double transforms) {
  constexpr double kWeightFromMemory = 16;
  return positions * (std::max(rows, kWeightFromMemory) + rows * transforms);
}

}  // namespace

std::unique_ptr<Convolution> WinogradConvolution(Isa isa, const Filter& filter, int64_t height,
                                                 int64_t width) {
  constexpr double kTransformOfElement = 12;
  constexpr double kLeastGain = 1.15;  // For the memory and the precision that it costs.
  if (filter.inputs == 0 || filter.outputs == 0) return nullptr;
  const double transforms = kTransformOfElement * (1 / static_cast<double>(filter.inputs) +
                                                   1 / static_cast<double>(filter.outputs));
  double best = Cost(9, static_cast<double>(height * width), 0);
  int best_size = 0;
  for (const int size : {2, 4}) {
    const auto tiles = static_cast<double>(CeilDiv(height, size) * CeilDiv(width, size));
    const double cost = Cost((size + 2) * (size + 2), tiles, transforms);
    if (cost * kLeastGain < best) {
      best = cost;
      best_size = size;
    }
  }
  return best_size != 0 ? std::make_unique<Winograd>(isa, filter, best_size) : nullptr;
}

}  // namespace tenon::cpu
