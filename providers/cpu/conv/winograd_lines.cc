// Winograd's algorithm along one axis, for kernels of any length.
//
// A tile has four outputs, and the kernel is cut into pieces of four taps. Piece p of output tile t
// then reads the same seven inputs as piece 0 of tile t + p. So each input tile is transformed
// once, and the pieces only add to the depth of the seven products. A kernel of 11 takes 5
// multiplications for each output.
//
// With a dilation of d, every d-th pixel belongs to the same "line", which is convolved by itself.
// Axes after the kernel's own multiply the dilation: a 5x1 kernel on an image of width W is a
// kernel of 5 with a dilation of W.

#include "providers/cpu/conv/winograd.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "providers/cpu/conv/winograd_tile.h"
#include "providers/cpu/matmul/gemm.h"

namespace tenon::cpu {
namespace {

// The images of a run, each flattened to one axis of pixels.
struct Lines {
  Lines(const ConvolutionRun& run, size_t axis) {
    const Window& window = run.window;
    const int64_t inner = ElementCount(Shape(window.input).subspan(axis + 1));
    step = window.dilations[axis] * inner;
    before = window.before[axis] * inner;
    inputs = window.input[axis] * inner;
    outputs = window.output[axis] * inner;
    per_image = std::min(step, outputs);
    count = run.batch * ElementCount(Shape(window.input).first(axis)) * per_image;
    tiles = step > 0 ? CeilDiv(outputs, step * kLineTile) : 0;
  }

  int64_t step;  // The distance between the pixels of a line.
  int64_t before;
  int64_t inputs;  // The pixels of one image.
  int64_t outputs;
  int64_t per_image;
  int64_t count;
  int64_t tiles;  // The tiles of a line. The last may have no outputs.
};

class LineWinograd final : public Convolution {
 public:
  LineWinograd(const Packer& packer, const Filter& filter)
      : isa_(IsaOf(packer.context())),
        inputs_(filter.inputs),
        outputs_(filter.outputs),
        axis_(std::ranges::max_element(filter.kernel) - filter.kernel.begin()),
        taps_(filter.taps()),
        pieces_(CeilDiv(taps_, kLineTile)),
        plain_(packer, filter),
        direct_(DirectConvolution(filter, std::make_shared<FloatWeights>(
                                              isa_, taps_ * inputs_, outputs_, plain_.Panel(0)))),
        transformed_(isa_, pieces_ * inputs_, outputs_, Transform(packer)) {}

  // A tile at the end of a band would see zeros in place of the pixels after it.
  int64_t BandAlignment(const Window& /*window*/) const override { return 0; }

  // The threads divide the work as in winograd_squares.cc. A block's transformed tiles take half of
  // the level-2 cache, since each block reads all the weights.
  void Run(const Context& context, const ConvolutionRun& run) const override {
    const Lines lines(run, axis_);
    const int64_t tiles = lines.count * lines.tiles;
    // The method may have been chosen for a guess at the size.
    if (tiles < 2 * kTileRows ||
        2 * ElementCount(run.window.output) * run.batch < tiles * kLineTile) {
      return direct_->Run(context, run);
    }
    const int64_t threads = context.threads();
    const int64_t fitting = CachesOf(context).level2 / 2 / (kLinePositions * (inputs_ + outputs_));
    const int64_t block_tiles = std::clamp<int64_t>(fitting / kTileRows, 8, 16) * kTileRows;
    const int64_t blocks =
        tiles < 8 * kTileRows * threads ? 1 : CeilDiv(tiles, block_tiles * threads) * threads;
    auto* in_range = context.Scratch<bool>(tiles);
    const auto run_block = [&](int64_t block, const Context& own) {
      const auto start = [&](int64_t index) {
        return std::min(CeilDiv(tiles, kTileRows) * index / blocks * kTileRows, tiles);
      };
      RunBlock(own, run, lines, start(block), start(block + 1), in_range);
    };
    context.ParallelCalls(blocks, run_block);

    std::vector<int64_t> pixels;
    for (int64_t tile = 0; tile < tiles; ++tile) {
      if (in_range[tile]) continue;
      const Place place = PlaceOf(lines, tile);
      for (int64_t i = 0; i < place.count; ++i) {
        pixels.push_back(place.image * lines.outputs + place.x + i * lines.step);
      }
    }
    plain_.Compute(context, run, pixels);
  }

 private:
  // Where the outputs of a tile lie.
  struct Place {
    int64_t image;
    int64_t x;
    int64_t count;
  };

  static Place PlaceOf(const Lines& lines, int64_t tile) {
    const int64_t line = tile / lines.tiles;
    const int64_t x = line % lines.per_image + tile % lines.tiles * kLineTile * lines.step;
    const int64_t left = CeilDiv(std::max<int64_t>(lines.outputs - x, 0), lines.step);
    return {line / lines.per_image, x, std::min<int64_t>(left, kLineTile)};
  }

  const float* Transform(const Packer& packer) const {
    const PanelLayout layout = PanelLayoutOf(isa_);
    const int64_t matrix_size = PackedSize(isa_, pieces_ * inputs_, outputs_);
    return packer.Pack(1, "winograd lines", kLinePositions * matrix_size, [&](float* packed) {
      packer.context().ParallelFor(layout.count(outputs_), [&](int64_t panel, int /*worker*/) {
        const int64_t size = layout.width_of(panel, outputs_) * inputs_;
        float* target = packed + panel * layout.width * pieces_ * inputs_;
        for (int64_t tap = 0; tap < taps_; tap += kLineTile, target += size) {
          TransformLineWeights(isa_, plain_.Panel(panel) + tap * size,
                               std::min<int64_t>(taps_ - tap, kLineTile), size, target,
                               matrix_size);
        }
      });
    });
  }

  // Takes the tiles from `begin` up to `end` through all three stages. The outputs of tiles that
  // are out of range stay untouched, because that memory may still hold the residual.
  void RunBlock(const Context& context, const ConvolutionRun& run, const Lines& lines,
                int64_t begin, int64_t end, bool* in_range) const {
    const int64_t count = end - begin;
    const int64_t touched = (end - 1) / lines.tiles - begin / lines.tiles + 1;
    const int64_t in_stride = PositionStride(count + touched * (pieces_ - 1), inputs_);
    const int64_t out_stride = PositionStride(count, outputs_);
    auto* positions = context.Scratch<float>(kLinePositions * (in_stride + out_stride) + inputs_);
    float* products = positions + kLinePositions * in_stride;
    float* zeros = products + kLinePositions * out_stride;
    std::fill_n(zeros, inputs_, 0.0F);
    auto* starts = context.Scratch<int64_t>(count);
    auto* pixels = context.Scratch<const float*>(PixelsFor(count));
    auto* sizes = context.Scratch<float>(PixelsFor(count));

    // Each round takes the block's tiles of one line.
    for (int64_t tile = begin, start = 0; tile < end; start += (pieces_ - 1) * inputs_) {
      const int64_t tiles = std::min(end - tile, lines.tiles - tile % lines.tiles);
      const Place place = PlaceOf(lines, tile);
      const float* image = run.input + place.image * lines.inputs * inputs_;
      for (int64_t i = 0, x = place.x - lines.before; i < PixelsFor(tiles); ++i, x += lines.step) {
        pixels[i] = x >= 0 && x < lines.inputs ? image + x * inputs_ : zeros;
      }
      TransformInputLine(isa_, {pixels, tiles + pieces_ - 1, inputs_, plain_.strengths(), sizes},
                         positions + start, in_stride);
      for (int64_t i = 0; i < tiles; ++i, ++tile, start += inputs_) {
        starts[tile - begin] = start;
        in_range[tile] = IsInRange(sizes + i * kLineTile, PlaceOf(lines, tile).count);
      }
    }
    if (std::count(in_range + begin, in_range + end, true) == 0) return;
    transformed_.MultiplyAll(context, kLinePositions, [&](int64_t position) {
      // The last position has only the fourth tap of each piece, which the last piece may lack.
      const int64_t pieces = position + 1 < kLinePositions ? pieces_ : taps_ / kLineTile;
      return Product{.rows = count,
                     .columns = outputs_,
                     .depth = pieces * inputs_,
                     .a = positions + position * in_stride,
                     .row_starts = starts,
                     .matrix = position,
                     .c = products + position * out_stride,
                     .c_stride = outputs_};
    });
    for (int64_t tile = begin; tile < end; ++tile) {
      const Place place = PlaceOf(lines, tile);
      if (!in_range[tile] || place.count == 0) continue;
      const int64_t offset = (place.image * lines.outputs + place.x) * outputs_;
      TransformOutputLine(isa_, products + (tile - begin) * outputs_, out_stride,
                          {.pixels = run.output + offset,
                           .row_stride = 0,
                           .column_stride = lines.step * outputs_,
                           .channels = outputs_,
                           .rows = 1,
                           .columns = place.count,
                           .epilogue = run.epilogue.From(0, offset)});
    }
  }

  // The number of inputs that so many consecutive tiles of a line read.
  int64_t PixelsFor(int64_t tiles) const { return (tiles + pieces_) * kLineTile - 1; }

  // Returns whether a tile's inputs are finite, and the window of each of its `count` outputs has
  // enough pixels within kMostRange of their largest. An output with small weights for all of those
  // would be mostly error, so they must be a third of the window, and at least two.
  bool IsInRange(const float* sizes, int64_t count) const {
    const auto [least, largest] = std::ranges::minmax(std::span(sizes, PixelsFor(1)));
    if (std::isinf(largest)) return false;
    const int64_t enough = std::max<int64_t>(CeilDiv(taps_, 3), 2);
    const auto is_near = [limit = largest / kMostRange](float size) { return size >= limit; };
    for (int64_t i = 0; !is_near(least) && i < count; ++i) {
      if (std::count_if(sizes + i, sizes + i + taps_, is_near) < enough) return false;
    }
    return true;
  }

  Isa isa_;
  int64_t inputs_;
  int64_t outputs_;
  size_t axis_;
  int64_t taps_;
  int64_t pieces_;
  PlainFilter plain_;
  std::unique_ptr<Convolution> direct_;
  FloatWeights transformed_;  // A matrix for each position.
};

}  // namespace

std::unique_ptr<Convolution> LineWinogradConvolution(const Packer& packer, const Filter& filter) {
  return std::make_unique<LineWinograd>(packer, filter);
}

}  // namespace tenon::cpu
