#include "providers/cpu/conv/bands.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "providers/cpu/common/parallel.h"

namespace tenon::cpu {
namespace {

// The state of one thread as it moves down one image: a band of input rows for each stage whose
// input is not in memory.
class Bands {
 public:
  Bands(const Context& context, std::span<const Stage> stages, const ChainEnds& ends, int64_t rows,
        int64_t image)
      : context_(context), stages_(stages), ends_(ends), image_(image), bands_(stages.size()) {
    auto* buffer = context.Scratch<float>(BufferSize(stages, ends, rows));
    for (size_t i = stages.size(); i-- > FirstBuffered(ends);
         buffer += rows * stages[i].input_row) {
      rows = stages[i].InputRowsFor(rows);
      bands_[i].data = buffer;
    }
  }

  // Returns how many floats all bands need, to compute `rows` rows of the result at a time.
  static int64_t BufferSize(std::span<const Stage> stages, const ChainEnds& ends, int64_t rows) {
    int64_t floats = 0;
    for (size_t i = stages.size(); i-- > FirstBuffered(ends);
         floats += rows * stages[i].input_row) {
      rows = stages[i].InputRowsFor(rows);
    }
    return floats;
  }

  // Computes the output rows from `begin` up to `end` of stage `index`.
  void Compute(size_t index, int64_t begin, int64_t end, float* output) {
    const Stage& stage = stages_[index];
    Window window = stage.window;
    const int64_t top = begin * window.strides[0] - window.before[0];
    const int64_t bottom = top + stage.InputRowsFor(end - begin);
    const int64_t first = std::clamp<int64_t>(top, 0, window.input[0]);
    const int64_t last = std::clamp(bottom, first, window.input[0]);
    const float* input = index < FirstBuffered(ends_)
                             ? ends_.input + (image_ * window.input[0] + first) * stage.input_row
                             : Fetch(index, first, last);
    const Epilogue epilogue =
        stage.epilogue.From(0, (image_ * window.output[0] + begin) * stage.output_row);
    const bool is_made_from_input = index == 0 && ends_.produce && ends_.input != nullptr;
    const float* next_input =
        is_made_from_input ? ends_.input + (image_ * window.input[0] + last) * stage.input_row
                           : nullptr;
    window.input[0] = last - first;
    window.output[0] = end - begin;
    window.before[0] = std::clamp<int64_t>(first - top, 0, bottom - top);
    window.after[0] = bottom - top - window.before[0] - window.input[0];
    // A call of its own frees the method's scratch after each band.
    context_.ParallelCalls(1, [&](int64_t, const Context& own) {
      stage.method->Run(own, {window, 1, input, output, epilogue, next_input});
    });
  }

 private:
  // The rows of a stage's input that are currently in its buffer.
  struct Band {
    float* data = nullptr;
    int64_t begin = 0;
    int64_t end = 0;
  };

  static size_t FirstBuffered(const ChainEnds& ends) { return ends.produce ? 0 : 1; }

  // Returns these rows of the input of stage `index`. Rows that overlap the previous band are moved
  // to the front, and the stage before computes the rest.
  const float* Fetch(size_t index, int64_t begin, int64_t end) {
    Band& band = bands_[index];
    const int64_t row = stages_[index].input_row;
    const int64_t kept = std::max<int64_t>(band.end - begin, 0);
    if (kept > 0) {
      std::memmove(band.data, band.data + (begin - band.begin) * row, kept * row * sizeof(float));
    }
    const int64_t next = begin + kept;
    float* target = band.data + kept * row;
    if (next < end && index > 0) {
      Compute(index - 1, next, end, target);
    } else if (next < end && ends_.produce) {
      (*ends_.produce)(image_* stages_[0].window.input[0] + next, end - next, target);
    }
    band = {band.data, begin, end};
    return band.data;
  }

  const Context& context_;
  std::span<const Stage> stages_;
  const ChainEnds& ends_;
  int64_t image_;
  std::vector<Band> bands_;
};

// The most rows of the result for which the bands fit into their share of the cache. If the weights
// do not stay in the cache, a band must also be large enough to repay reading them.
int64_t RowsPerBand(const Context& context, std::span<const Stage> stages, const ChainEnds& ends) {
  const BandSizes sizes(context);
  const Stage& last = stages.back();
  const int64_t one_row = Bands::BufferSize(stages, ends, 1);
  const int64_t growth = std::max({Bands::BufferSize(stages, ends, 2) - one_row,
                                   stages[0].input_row * stages[0].window.strides[0],
                                   ends.consume ? last.output_row : 1});
  const int64_t alignment = last.method->BandAlignment(last.window);
  const int64_t least_pixels =
      alignment > 1 || last.weights > sizes.weights ? 16 * kTileRows * alignment : 1;
  const int64_t width = std::max<int64_t>(ElementCount(Shape(last.window.output).subspan(1)), 1);
  return std::max(1 + (sizes.bands - one_row) / growth, CeilDiv(least_pixels, width));
}

}  // namespace

bool RunInBands(const Context& context, std::span<const Stage> stages, int64_t largest,
                const ChainEnds& ends) {
  // The fewest rows for one task, since each task recomputes the rows at its edges.
  constexpr int64_t kLeastRows = 6;
  const Stage& last = stages.back();
  const int64_t height = last.window.output[0];
  const int64_t parts = context.threads() / std::gcd<int64_t>(ends.batch, context.threads());
  const auto has_bands = [](const Stage& stage) {
    return stage.method->BandAlignment(stage.window) > 0;
  };
  if (largest <= BandSizes(context).map * context.threads() ||
      !std::ranges::all_of(stages, has_bands)) {
    return false;
  }
  const int64_t alignment = last.method->BandAlignment(last.window);
  const int64_t units = CeilDiv(height, alignment);
  const int64_t rows = std::min(RowsPerBand(context, stages, ends), height);
  // Rows that bands share are copied for each of them.
  const bool is_mostly_shared =
      last.window.input.size() != 2 && last.InputRowsFor(1) > rows * last.window.strides[0];
  if (height < parts * kLeastRows || units < parts || is_mostly_shared) return false;
  const int64_t band_units = CeilDiv(rows, alignment);
  context.ParallelCalls(ends.batch * parts, [&](int64_t task, const Context& own) {
    const int64_t image = task / parts;
    const int64_t first = units * (task % parts) / parts;
    const int64_t count = units * (task % parts + 1) / parts - first;
    const int64_t step = CeilDiv(count, CeilDiv(count, band_units)) * alignment;
    const int64_t end = std::min((first + count) * alignment, height);
    Bands bands(own, stages, ends, step, image);
    auto* unkept = own.Scratch<float>(ends.output == nullptr ? step * last.output_row : 0);
    for (int64_t row = first * alignment; row < end; row += step) {
      const int64_t index = image * height + row;
      float* output = ends.output == nullptr ? unkept : ends.output + index * last.output_row;
      bands.Compute(stages.size() - 1, row, std::min(row + step, end), output);
      if (ends.consume) (*ends.consume)(index, std::min(step, end - row), output);
    }
  });
  return true;
}

void RunWithoutBands(const Context& context, const ChainEnds& ends, Shape input_shape,
                     Shape output_shape, absl::FunctionRef<void(const float*, float*)> compute) {
  const auto visit = [&](RowVisitor visitor, Shape shape, float* data) {
    ParallelRanges(context, shape[0], shape[1], [&](int64_t begin, int64_t end) {
      visitor(begin, end - begin, data + begin * shape[1]);
    });
    return data;
  };
  const auto allocate = [&](Shape shape) { return context.Scratch<float>(ElementCount(shape)); };
  float* output = ends.output != nullptr ? ends.output : allocate(output_shape);
  compute(ends.produce ? visit(*ends.produce, input_shape, allocate(input_shape)) : ends.input,
          output);
  if (ends.consume) visit(*ends.consume, output_shape, output);
}

}  // namespace tenon::cpu
