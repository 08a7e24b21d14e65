#include "providers/cpu/conv/bands.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <numeric>
#include <vector>

#include "providers/cpu/conv/worker_context.h"

namespace tenon::cpu {
namespace {

// One thread's way down one image.
class Bands {
 public:
  Bands(WorkerContext& context, std::span<const Stage> stages, int64_t rows, float* room,
        int64_t image, const float* input)
      : context_(context),
        stages_(stages),
        image_(image),
        input_(input + image * stages[0].window.input[0] * stages[0].input_row),
        bands_(stages.size()) {
    for (size_t i = stages.size(); --i > 0; room += rows * stages[i].input_row) {
      rows = stages[i].InputRowsFor(rows);
      bands_[i].data = room;
    }
  }

  // In floats, for this many rows of the result at a time.
  static int64_t Room(std::span<const Stage> stages, int64_t rows) {
    int64_t room = 0;
    for (size_t i = stages.size(); --i > 0; room += rows * stages[i].input_row) {
      rows = stages[i].InputRowsFor(rows);
    }
    return room;
  }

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
    stage.method->Run(context_.Next(), {window, 1, input, stage.weights, output, epilogue});
  }

 private:
  // The rows of a stage's input that are at hand.
  struct Band {
    float* data = nullptr;
    int64_t begin = 0;
    int64_t end = 0;
  };

  // Rows that the last band had too are moved, not computed again.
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

  WorkerContext& context_;
  std::span<const Stage> stages_;
  int64_t image_;
  const float* input_;
  std::vector<Band> bands_;
};

}  // namespace

bool RunInBands(const Context& context, std::span<const Stage> stages, int64_t largest,
                int64_t batch, const float* input, float* output) {
  constexpr int64_t kAllBands = 64 << 10;
  constexpr int64_t kLeastRows = 6;  // Each part of an image computes the rows at its edges again.
  const int64_t height = stages.back().window.output[0];
  const int64_t parts = context.threads() / std::gcd<int64_t>(batch, context.threads());
  if (largest <= kCachedMap * context.threads() || height < parts * kLeastRows) return false;
  const int64_t growth = std::max(Bands::Room(stages, 2) - Bands::Room(stages, 1),
                                  stages[0].input_row * stages[0].window.strides[0]);
  const int64_t rows =
      std::clamp<int64_t>(1 + (kAllBands - Bands::Room(stages, 1)) / growth, 1, height);
  const int64_t room = CeilDiv(Bands::Room(stages, rows), 16) * 16;
  auto* rooms = context.Scratch<float>(context.threads() * room);
  std::mutex mutex;
  std::deque<WorkerContext> workers;
  for (int i = 0; i < context.threads(); ++i) workers.emplace_back(context, mutex);
  context.ParallelFor(batch * parts, [&](int64_t task, int worker) {
    const int64_t image = task / parts;
    Bands bands(workers[worker], stages, rows, rooms + worker * room, image, input);
    const int64_t end = height * (task % parts + 1) / parts;
    for (int64_t row = height * (task % parts) / parts; row < end; row += rows) {
      bands.Compute(stages.size() - 1, row, std::min(row + rows, end),
                    output + (image * height + row) * stages.back().output_row);
    }
  });
  return true;
}

}  // namespace tenon::cpu
