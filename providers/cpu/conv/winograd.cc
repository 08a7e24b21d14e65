// 3x3 convolution by Winograd's minimal filtering algorithm. After the input transform, the
// positions of a tile are independent, so each position is one matrix product of [tiles, inputs] by
// [inputs, outputs]. Output tiles of 2x2 need 2.25 times fewer multiplications than direct
// convolution, and tiles of 4x4 need four times fewer.
//
// An output must depend only on its own window, to within rounding. The input transform detects the
// tiles for which that would not hold. Such tiles are called "out of range", and are computed by
// direct convolution afterwards.

#include "providers/cpu/conv/convolution.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/conv/window_rows.h"
#include "providers/cpu/conv/winograd_tile.h"
#include "providers/cpu/matmul/dense_weights.h"
#include "providers/cpu/matmul/rounded_weights.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kTaps = 9;

// Computes the strength of each input channel: the factor by which its values are multiplied when a
// tile's range is checked. A strength is proportional to the channel's largest weight. Weights that
// are huge or not finite put every tile out of range.
void MeasureStrengths(const void* weights, int64_t outputs, std::span<float> strengths) {
  constexpr float kStrongest = 0x1p20F;
  // Without the sign bit, floats sort like the integers of their bits, with NaN last.
  std::vector<int32_t> largest(strengths.size() * kTaps);
  const auto* next = static_cast<const char*>(weights);
  for (int64_t output = 0; output < outputs; ++output) {
    for (int32_t& so_far : largest) {
      int32_t bits = 0;
      std::memcpy(&bits, next, sizeof bits);
      so_far = std::max(so_far, bits & INT32_MAX);
      next += sizeof bits;
    }
  }
  const auto size_of = [](std::span<const int32_t> bits) {
    return std::bit_cast<float>(*std::ranges::max_element(bits));
  };
  const float unit = std::min(size_of(largest), 1.0F);
  for (size_t c = 0; c < strengths.size(); ++c) {
    const float size = size_of(std::span(largest).subspan(c * kTaps, kTaps));
    strengths[c] = std::max(size / unit * kStrongest, 1.0F);
  }
}

class Winograd final : public Convolution {
 public:
  Winograd(const PrepareContext& context, const Filter& filter, WinogradChoice choice)
      : isa_(IsaOf(context)),
        filter_(filter),
        inputs_(filter.inputs),
        outputs_(filter.outputs),
        size_(choice.size),
        positions_(static_cast<int64_t>(size_ + 2) * (size_ + 2)),
        layout_(PanelLayoutOf(isa_)) {
    const Matrix first_tap = {context.input(1).data(), inputs_, outputs_, kTaps, kTaps * inputs_};
    const int64_t matrix_size = PackedSize(isa_, inputs_, outputs_);
    const float* plain =
        context.Pack<float>(1, "nine taps", kTaps * matrix_size, [&](float* packed) {
          context.ParallelFor(layout_.count(outputs_), [&](int64_t panel, int /*worker*/) {
            for (int64_t tap = 0; tap < kTaps; ++tap) {
              PackPanel(isa_, first_tap.Advanced(tap), panel,
                        packed + kTaps * PanelStart(panel) + tap * PanelSize(panel));
            }
          });
        });
    plain_ = std::make_shared<FloatWeights>(isa_, kTaps * inputs_, outputs_, plain);
    strengths_ = context.Pack<float>(1, "strengths", inputs_, [&](float* packed) {
      MeasureStrengths(first_tap.data, outputs_, {packed, static_cast<size_t>(inputs_)});
    });
    if (TENON_INT16_MATH && choice.rounds_to_int16)
      transformed_ = TransformAndRound(context, plain);
    if (transformed_) return;
    const auto transform = [&](float* packed) {
      context.ParallelFor(layout_.count(outputs_), [&](int64_t panel, int /*worker*/) {
        TransformWeights(isa_, size_, plain + kTaps * PanelStart(panel), PanelSize(panel),
                         packed + PanelStart(panel), matrix_size);
      });
    };
    transformed_ = std::make_shared<FloatWeights>(
        isa_, inputs_, outputs_,
        context.Pack<float>(1, Text("winograd/", size_), positions_ * matrix_size, transform));
  }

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

  // These describe a panel of one tap, or of one position.
  int64_t PanelStart(int64_t panel) const { return panel * layout_.width * inputs_; }
  int64_t PanelSize(int64_t panel) const { return layout_.width_of(panel, outputs_) * inputs_; }

  // Returns null if a transformed weight cannot be rounded.
  SharedWeights TransformAndRound(const PrepareContext& context, const float* plain) const {
    const RoundedWeights weights(SettingsOf(context), inputs_, outputs_, 1);
    const auto round = [&](float* packed) {
      std::atomic<bool> are_rounded = true;
      auto* buffers = context.Scratch<float>(context.threads() * positions_ * PanelSize(0));
      context.ParallelFor(layout_.count(outputs_), [&](int64_t panel, int worker) {
        float* floats = buffers + worker * positions_ * PanelSize(0);
        const int64_t size = PanelSize(panel);
        TransformWeights(isa_, size_, plain + kTaps * PanelStart(panel), size, floats, size);
        for (int64_t i = 0; i < positions_; ++i) {
          if (!weights.Round(floats + i * size, i, panel, packed)) are_rounded = false;
        }
      });
      return are_rounded.load();
    };
    return weights.Pack(context, 1, Text("winograd/", size_), positions_, round);
  }

  // The stride is an odd number of cache lines, so that a tile's positions map to different cache
  // sets.
  static int64_t PositionStride(int64_t tiles, int64_t channels) {
    constexpr int64_t kLine = 16;
    return (CeilDiv(tiles * channels, kLine) | 1) * kLine;
  }

  int64_t TilesAlong(const ConvolutionRun& run, size_t axis) const {
    return CeilDiv(run.window.output[axis], size_);
  }

  Place PlaceOf(const ConvolutionRun& run, int64_t tile) const {
    const int64_t height = run.window.output[0];
    const int64_t width = run.window.output[1];
    const int64_t row = tile / TilesAlong(run, 1);
    const int64_t image = row / TilesAlong(run, 0);
    const int64_t y = row % TilesAlong(run, 0) * size_;
    const int64_t x = tile % TilesAlong(run, 1) * size_;
    return {.image = image,
            .y = y,
            .x = x,
            .rows = std::min<int64_t>(size_, height - y),
            .columns = std::min<int64_t>(size_, width - x),
            .first_pixel = (image * height + y) * width + x};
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
    tile.strengths = strengths_;
    tile.rows = place.rows;
    tile.columns = place.columns;
    const float** next = tile.pixels.data();
    for (int64_t y = top; y < top + size_ + 2; ++y) {
      for (int64_t x = left; x < left + size_ + 2; ++x) {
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
                         .row_stride = run.window.output[1] * outputs_,
                         .channels = outputs_,
                         .rows = place.rows,
                         .columns = place.columns,
                         .epilogue = run.epilogue.From(0, offset)});
  }

  // Computes the pixels of all tiles that are out of range, as the rows of one product.
  void RunDirectly(const Context& context, const ConvolutionRun& run,
                   std::span<const bool> in_range) const {
    const int64_t tiles = std::ranges::count(in_range, false);
    if (tiles == 0) return;
    auto* pixels = context.Scratch<int64_t>(tiles * size_ * size_);
    int64_t count = 0;
    for (int64_t tile = 0; tile < std::ssize(in_range); ++tile) {
      if (in_range[tile]) continue;
      const Place place = PlaceOf(run, tile);
      for (int64_t i = 0; i < place.rows * place.columns; ++i) {
        pixels[count++] =
            place.first_pixel + i / place.columns * run.window.output[1] + i % place.columns;
      }
    }
    const WindowRows windows(context, filter_, run.window, run.batch, run.input, sizeof(float), 0);
    auto* starts = context.Scratch<int64_t>(count);
    auto* results = context.Scratch<float>(count * outputs_);
    const float* residual = run.epilogue.residual;
    ParallelItems(context, count, outputs_, [&](int64_t i) {
      starts[i] = windows.starts[pixels[i]];
      if (residual != nullptr) {
        std::copy_n(residual + pixels[i] * outputs_, outputs_, results + i * outputs_);
      }
    });
    plain_->MultiplyAll(context, 1, [&](int64_t) {
      return Product{.rows = count,
                     .columns = outputs_,
                     .depth = kTaps * inputs_,
                     .a = static_cast<const float*>(windows.data),
                     .row_starts = starts,
                     .runs = windows.runs,
                     .c = results,
                     .c_stride = outputs_,
                     .epilogue = {run.epilogue.bias, residual != nullptr ? results : nullptr,
                                  run.epilogue.activation}};
    });
    ParallelItems(context, count, outputs_, [&](int64_t i) {
      std::copy_n(results + i * outputs_, outputs_, run.output + pixels[i] * outputs_);
    });
  }

  Isa isa_;
  Filter filter_;
  int64_t inputs_;
  int64_t outputs_;
  int size_;
  int64_t positions_;
  PanelLayout layout_;
  SharedWeights transformed_;  // A matrix for each position.
  SharedWeights plain_;        // The weights of direct convolution.
  const float* strengths_;
};

// Estimates the time for one pair of an input and an output channel, counted in multiplications.
// The weights grow with the number of positions, and on a small image, reading them takes longer
// than multiplying by them.
double Cost(double positions, double rows, double transforms) {
  constexpr double kWeightFromMemory = 16;
  return positions * (std::max(rows, kWeightFromMemory) + rows * transforms);
}

}  // namespace

WinogradChoice WinogradChoice::Of(const Context& context, const Filter& filter, int64_t height,
                                  int64_t width) {
  constexpr double kTransformOfElement = 12;
  // Winograd's algorithm must gain this much to justify its extra memory and rounding error.
  constexpr double kLeastGain = 1.15;
  if (filter.inputs == 0 || filter.outputs == 0) return {};
  const double transforms = kTransformOfElement * (1 / static_cast<double>(filter.inputs) +
                                                   1 / static_cast<double>(filter.outputs));
  double best = Cost(9, static_cast<double>(height * width), 0);
  WinogradChoice choice;
  for (const int size : {2, 4}) {
    const auto tiles = static_cast<double>(CeilDiv(height, size) * CeilDiv(width, size));
    const double cost = Cost((size + 2) * (size + 2), tiles, transforms);
    if (cost * kLeastGain < best) {
      best = cost;
      choice.size = size;
    }
  }
  choice.rounds_to_int16 =
      choice.size != 0 && RoundsToInt16(context) && RoundingPays(filter.inputs, 1, filter.outputs);
  return choice;
}

std::unique_ptr<Convolution> WinogradConvolution(const PrepareContext& context,
                                                 const Filter& filter, WinogradChoice choice) {
  return std::make_unique<Winograd>(context, filter, choice);
}

}  // namespace tenon::cpu
