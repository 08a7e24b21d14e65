#include "providers/cpu/conv/bands.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

namespace tenon::cpu {
namespace {

// The state of one thread as it moves down one image: a band of input rows for each stage but the
// first.
class Bands {
 public:
  Bands(const Context& context, std::span<const Stage> stages, int64_t rows, float* buffer,
        int64_t image, const float* input)
      : context_(context),
        stages_(stages),
        image_(image),
        input_(input + image * stages[0].window.input[0] * stages[0].input_row),
        bands_(stages.size()) {
    for (size_t i = stages.size(); --i > 0; buffer += rows * stages[i].input_row) {
      rows = stages[i].InputRowsFor(rows);
      bands_[i].data = buffer;
    }
  }

  // Returns how many floats all bands need, to compute `rows` rows of the result at a time.
  static int64_t BufferSize(std::span<const Stage> stages, int64_t rows) {
    int64_t floats = 0;
    for (size_t i = stages.size(); --i > 0; floats += rows * stages[i].input_row) {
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
    const float* input = index == 0 ? input_ + first * stage.input_row : Fetch(index, first, last);
    const Epilogue epilogue =
        stage.epilogue.From(0, (image_ * window.output[0] + begin) * stage.output_row);
    window.input[0] = last - first;
    window.output[0] = end - begin;
    window.before[0] = std::clamp<int64_t>(first - top, 0, bottom - top);
    window.after[0] = bottom - top - window.before[0] - window.input[0];
    // A call of its own frees the method's scratch after each band.
    context_.ParallelCalls(1, [&](int64_t, const Context& own) {
      stage.method->Run(own, {window, 1, input, output, epilogue});
    });
  }

 private:
  // The rows of a stage's input that are currently in its buffer.
  struct Band {
    float* data = nullptr;
    int64_t begin = 0;
    int64_t end = 0;
  };

  // Returns these rows of the input of stage `index`. Rows that overlap the previous band are moved
  // to the front, and the stage before computes the rest.
  const float* Fetch(size_t index, int64_t begin, int64_t end) {
    Band& band = bands_[index];
    const int64_t row = stages_[index].input_row;
    const int64_t kept = std::max<int64_t>(band.end - begin, 0);
    if (kept > 0) {
      std::memmove(band.data, band.data + (begin - band.begin) * row, kept * row * sizeof(float));
    }
    if (begin + kept < end) Compute(index - 1, begin + kept, end, band.data + kept * row);
    band = {band.data, begin, end};
    return band.data;
  }

  const Context& context_;
  std::span<const Stage> stages_;
  int64_t image_;
  const float* input_;
  std::vector<Band> bands_;
};

}  // namespace

bool RunInBands(const Context& context, std::span<const Stage> stages, int64_t largest,
                int64_t batch, const float* input, float* output) {
  constexpr int64_t kAllBands = 64 << 10;
  // The fewest rows for one task, since each task recomputes the rows at its edges.
  constexpr int64_t kLeastRows = 6;
  const int64_t height = stages.back().window.output[0];
  const int64_t parts = context.threads() / std::gcd<int64_t>(batch, context.threads());
  if (largest <= kCachedMap * context.threads() || height < parts * kLeastRows) return false;
  const int64_t growth = std::max(Bands::BufferSize(stages, 2) - Bands::BufferSize(stages, 1),
                                  stages[0].input_row * stages[0].window.strides[0]);
  const int64_t rows =
      std::clamp<int64_t>(1 + (kAllBands - Bands::BufferSize(stages, 1)) / growth, 1, height);
  context.ParallelCalls(batch * parts, [&](int64_t task, const Context& own) {
    const int64_t image = task / parts;
    Bands bands(own, stages, rows, own.Scratch<float>(Bands::BufferSize(stages, rows)), image,
                input);
    const int64_t end = height * (task % parts + 1) / parts;
    for (int64_t row = height * (task % parts) / parts; row < end; row += rows) {
      bands.Compute(stages.size() - 1, row, std::min(row + rows, end),
                    output + (image * height + row) * stages.back().output_row);
    }
  });
  return true;
}

}  // namespace tenon::cpu
