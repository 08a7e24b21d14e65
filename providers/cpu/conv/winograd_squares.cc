// 3x3 convolution by Winograd's minimal filtering algorithm. After the input transform, the
// positions of a tile are independent, so each position is one matrix product of [tiles, inputs] by
// [inputs, outputs]. Output tiles of 2x2 need 2.25 times fewer multiplications than direct
// convolution, and tiles of 4x4 need four times fewer.
//
// With a dilation, the pixels of a tile are that far apart.

#include "providers/cpu/conv/winograd.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/conv/winograd_tile.h"
#include "providers/cpu/matmul/gemm.h"
#include "providers/cpu/matmul/rounded_weights.h"

namespace tenon::cpu {
namespace {

class Winograd final : public Convolution {
 public:
  Winograd(const Packer& packer, const Filter& filter, WinogradChoice choice)
      : isa_(IsaOf(packer.context())),
        inputs_(filter.inputs),
        outputs_(filter.outputs),
        size_(choice.size),
        positions_(static_cast<int64_t>(size_ + 2) * (size_ + 2)),
        layout_(PanelLayoutOf(isa_)),
        plain_(packer, filter) {
    if (TENON_INT16_MATH && choice.rounds_to_int16) {
      transformed_ = TransformAndRound(*packer.preparing());
    }
    if (transformed_) return;
    const int64_t matrix_size = PackedSize(isa_, inputs_, outputs_);
    const auto transform = [&](float* packed) {
      packer.context().ParallelFor(layout_.count(outputs_), [&](int64_t panel, int /*worker*/) {
        TransformWeights(isa_, size_, plain_.Panel(panel), PanelSize(panel),
                         packed + panel * layout_.width * inputs_, matrix_size);
      });
    };
    transformed_ = std::make_shared<FloatWeights>(
        isa_, inputs_, outputs_,
        packer.Pack(1, Text("winograd/", size_), positions_ * matrix_size, transform));
  }

  int64_t BandAlignment(const Window& window) const override { return size_ * window.dilations[0]; }

  // The three stages are the input transform, the products and the output transform. A large image
  // is cut into blocks of tiles, and one thread takes a block through all stages while it is in the
  // cache. A small image is a single block with each stage parallel, so that the threads read
  // different weights.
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
    auto* in_range = context.Scratch<bool>(tiles);
    const auto run_block = [&](int64_t block, int worker) {
      const int64_t first = tiles * block / blocks;
      RunBlock(context, run, first, tiles * (block + 1) / blocks - first,
               scratch + worker * worker_size, zeros, in_range + first);
    };
    // Inside a parallel loop, even one of a single task, the block's own loops would be serial.
    if (blocks == 1) {
      run_block(0, 0);
    } else {
      context.ParallelFor(blocks, run_block);
    }
    RunDirectly(context, run, {in_range, static_cast<size_t>(tiles)});
  }

 private:
  // Where the outputs of a tile lie.
  struct Place {
    int64_t image;
    int64_t y;
    int64_t x;
    int64_t rows;
    int64_t columns;
    int64_t first_pixel;  // The pixel index in the whole batch.
  };

  // The floats in a panel of one tap, or of one position.
  int64_t PanelSize(int64_t panel) const { return layout_.width_of(panel, outputs_) * inputs_; }

  // Returns null if a transformed weight cannot be rounded.
  SharedWeights TransformAndRound(const PrepareContext& context) const {
    const RoundedWeights weights(SettingsOf(context), inputs_, outputs_, 1);
    const auto round = [&](float* packed) {
      std::atomic<bool> are_rounded = true;
      auto* buffers = context.Scratch<float>(context.threads() * positions_ * PanelSize(0));
      context.ParallelFor(layout_.count(outputs_), [&](int64_t panel, int worker) {
        float* floats = buffers + worker * positions_ * PanelSize(0);
        const int64_t size = PanelSize(panel);
        TransformWeights(isa_, size_, plain_.Panel(panel), size, floats, size);
        for (int64_t i = 0; i < positions_; ++i) {
          if (!weights.Round(floats + i * size, i, panel, packed)) are_rounded = false;
        }
      });
      return are_rounded.load();
    };
    return weights.Pack(context, 1, Text("winograd/", size_), positions_, round);
  }

  int64_t TilesAlong(const ConvolutionRun& run, size_t axis) const {
    return CountTiles(run.window.output[axis], size_, run.window.dilations[axis]);
  }

  // Returns the first output of a tile along one axis, and how many it has.
  std::pair<int64_t, int64_t> OutputsAlong(const Window& window, size_t axis, int64_t tile) const {
    const int64_t step = window.dilations[axis];
    const int64_t first = tile / step * step * size_ + tile % step;
    return {first, std::min<int64_t>(size_, CeilDiv(window.output[axis] - first, step))};
  }

  Place PlaceOf(const ConvolutionRun& run, int64_t tile) const {
    const Window& window = run.window;
    const int64_t across = TilesAlong(run, 1);
    const int64_t down = TilesAlong(run, 0);
    const int64_t image = tile / across / down;
    const auto [y, rows] = OutputsAlong(window, 0, tile / across % down);
    const auto [x, columns] = OutputsAlong(window, 1, tile % across);
    return {image, y, x, rows, columns, (image * window.output[0] + y) * window.output[1] + x};
  }

  // Takes `count` tiles through all three stages. The outputs of tiles that are out of range stay
  // untouched, because that memory may still hold the residual.
  void RunBlock(const Context& context, const ConvolutionRun& run, int64_t first, int64_t count,
                float* scratch, const float* zeros, bool* in_range) const {
    const int64_t in_stride = PositionStride(count, inputs_);
    const int64_t out_stride = PositionStride(count, outputs_);
    float* products = scratch + positions_ * in_stride;
    const bool is_staged = TENON_INT16_MATH && transformed_->staging().words > 0;
    ParallelItems(context, count, positions_ * inputs_, [&](int64_t i) {
      float* positions = scratch + i * inputs_;
      in_range[i] = ReadTile(run, PlaceOf(run, first + i), zeros, positions, in_stride);
      if (is_staged) in_range[i] = RoundTile(positions, in_stride, in_range[i]);
    });
    if (std::count(in_range, in_range + count, true) == 0) return;
    transformed_->MultiplyAll(context, positions_, [&](int64_t position) {
      return Product{.rows = count,
                     .columns = outputs_,
                     .depth = inputs_,
                     .a = scratch + position * in_stride,
                     .a_stride = inputs_,
                     .is_staged = is_staged,
                     .matrix = position,
                     .c = products + position * out_stride,
                     .c_stride = outputs_};
    });
    ParallelItems(context, count, positions_ * outputs_, [&](int64_t i) {
      if (in_range[i]) WriteTile(run, PlaceOf(run, first + i), products + i * outputs_, out_stride);
    });
  }

  // Stages a transformed tile in place, and returns whether it is still in range. If not, its rows
  // become zeros.
  bool RoundTile(float* positions, int64_t stride, bool is_in_range) const {
    const FloatPieces rows = {positions, stride, positions_};
    if (is_in_range && RoundPieces(isa_, Segments(inputs_), rows, positions, stride)) return true;
    for (int64_t i = 0; i < positions_; ++i) std::fill_n(positions + i * stride, inputs_, 0.0F);
    return false;
  }

  bool ReadTile(const ConvolutionRun& run, const Place& place, const float* zeros, float* positions,
                int64_t stride) const {
    const int64_t height = run.window.input[0];
    const int64_t width = run.window.input[1];
    const int64_t top = place.y - run.window.before[0];
    const int64_t left = place.x - run.window.before[1];
    InputTile tile;
    tile.channels = inputs_;
    tile.strengths = plain_.strengths();
    // The processor does not foresee so many streams, so the next tile of a large image is
    // prefetched.
    tile.lead = height * width * inputs_ > 2 * ProcessorCaches().level2 ? size_ * inputs_ : 0;
    tile.rows = place.rows;
    tile.columns = place.columns;
    const float** next = tile.pixels.data();
    const int64_t down = run.window.dilations[0];
    const int64_t across = run.window.dilations[1];
    for (int64_t y = top; y < top + (size_ + 2) * down; y += down) {
      for (int64_t x = left; x < left + (size_ + 2) * across; x += across) {
        const bool inside = y >= 0 && y < height && x >= 0 && x < width;
        *next++ = inside ? run.input + ((place.image * height + y) * width + x) * inputs_ : zeros;
      }
    }
    return TransformInputTile(isa_, size_, tile, positions, stride);
  }

  void WriteTile(const ConvolutionRun& run, const Place& place, const float* positions,
                 int64_t stride) const {
    const int64_t offset = place.first_pixel * outputs_;
    TransformOutputTile(isa_, size_, positions, stride,
                        {.pixels = run.output + offset,
                         .row_stride = run.window.dilations[0] * run.window.output[1] * outputs_,
                         .column_stride = run.window.dilations[1] * outputs_,
                         .channels = outputs_,
                         .rows = place.rows,
                         .columns = place.columns,
                         .epilogue = run.epilogue.From(0, offset)});
  }

  // Computes the pixels of all tiles that are out of range.
  void RunDirectly(const Context& context, const ConvolutionRun& run,
                   std::span<const bool> in_range) const {
    const Window& window = run.window;
    std::vector<int64_t> pixels;
    for (int64_t tile = 0; tile < std::ssize(in_range); ++tile) {
      if (in_range[tile]) continue;
      const Place place = PlaceOf(run, tile);
      for (int64_t i = 0; i < place.rows * place.columns; ++i) {
        pixels.push_back(place.first_pixel +
                         i / place.columns * window.dilations[0] * window.output[1] +
                         i % place.columns * window.dilations[1]);
      }
    }
    plain_.Compute(context, run, pixels);
  }

  Isa isa_;
  int64_t inputs_;
  int64_t outputs_;
  int size_;
  int64_t positions_;
  PanelLayout layout_;
  PlainFilter plain_;
  SharedWeights transformed_;  // A matrix for each position.
};

}  // namespace

std::unique_ptr<Convolution> WinogradConvolution(const Packer& packer, const Filter& filter,
                                                 WinogradChoice choice) {
  return std::make_unique<Winograd>(packer, filter, choice);
}

}  // namespace tenon::cpu
