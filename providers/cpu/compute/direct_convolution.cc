// Convolution as a matrix product whose left operand is never built. Once the image is padded,
// every window has its taps at the same offsets from its corner, so the product reads the image in
// place, given each window's corner and that one list of offsets.

#include <algorithm>

#include "providers/cpu/compute/convolution.h"
#include "providers/cpu/compute/gemm.h"
#include "providers/cpu/compute/parallel.h"

namespace tenon::cpu {
namespace {

// Fills `offsets` with those of a grid's points, in row-major order.
void GridOffsets(Shape counts, Shape steps, int64_t* offsets) {
  offsets[0] = 0;
  int64_t size = 1;
  for (size_t axis = counts.size(); axis-- > 0; size *= counts[axis]) {
    for (int64_t i = size; i < size * counts[axis]; ++i) {
      offsets[i] = offsets[i - size] + steps[axis];
    }
  }
}

struct PaddedImages {
  const float* data;
  Dims strides;  // Of [batch, space..., channels].
};

PaddedImages Pad(const Context& context, const ConvolutionRun& run, int64_t channels) {
  const Window& window = run.window;
  Dims shape = {run.batch};
  shape.append(window.input);
  shape.push_back(channels);
  Dims padded = shape;
  auto size = static_cast<double>(run.batch * std::max<int64_t>(channels, 1));
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    padded[axis + 1] += window.before[axis] + window.after[axis];
    size *= static_cast<double>(padded[axis + 1]);
  }
  if (SameShape(padded, shape)) return {run.input, Strides(shape)};
  Require(size < 0x1p48, "the padded input ", padded, " is past the limit of 2^48 elements");

  const Dims strides = Strides(padded);
  auto* data = context.Scratch<float>(ElementCount(padded));
  const size_t last = window.input.size() - 1;
  const Shape rows = Shape(padded).first(last + 1);
  const int64_t row_size = strides[last];
  const int64_t width = window.input[last] * channels;
  ParallelItems(context, ElementCount(rows), row_size, [&](int64_t row) {
    float* target = data + row * row_size;
    int64_t source_row = 0;
    int64_t source_stride = 1;
    for (size_t axis = last; axis-- > 0; row /= rows[axis + 1]) {
      const int64_t position = row % rows[axis + 1] - window.before[axis];
      if (position < 0 || position >= window.input[axis]) {
        return std::fill(target, target + row_size, 0.0F);
      }
      source_row += position * source_stride;
      source_stride *= window.input[axis];
    }
    float* inside = std::fill_n(target, window.before[last] * channels, 0.0F);
    std::fill(std::copy_n(run.input + (source_row + row * source_stride) * width, width, inside),
              target + row_size, 0.0F);
  });
  return {data, strides};
}

class Direct final : public Convolution {
 public:
  Direct(Isa isa, const Filter& filter)
      : isa_(isa),
        filter_(filter),
        inputs_(filter.inputs / filter.groups),
        columns_(filter.outputs / filter.groups),
        depth_(filter.taps() * inputs_),
        group_size_(PackedSize(isa, depth_, columns_)) {}

  std::string layout() const override { return Text("direct/", filter_.groups); }
  int64_t packed_size() const override { return filter_.groups * group_size_; }

  // The depth runs over taps and, within a tap, over channels.
  void Pack(const Context& context, const void* weights, float* packed) const override {
    const PanelLayout layout = PanelLayoutOf(isa_);
    const int64_t panels = layout.count(columns_);
    const int64_t taps = filter_.taps();
    const Matrix first_tap = {weights, inputs_, columns_, taps, depth_};
    ParallelItems(context, filter_.groups * panels, depth_ * layout.width, [&](int64_t item) {
      const int64_t group = item / panels;
      for (int64_t tap = 0; tap < taps; ++tap) {
        PackPanel(isa_, first_tap.Advanced(group * columns_ * depth_ + tap), item % panels,
                  packed + group * group_size_, tap * inputs_, depth_);
      }
    });
  }

  void Run(const Context& context, const ConvolutionRun& run) const override {
    const Window& window = run.window;
    const PaddedImages images = Pad(context, run, filter_.inputs);
    Product product = {.rows = run.batch * ElementCount(window.output),
                       .columns = columns_,
                       .depth = depth_,
                       .a_stride = filter_.inputs,
                       .c_stride = filter_.outputs};
    if (filter_.taps() > 1 || std::ranges::max(window.strides) > 1) {
      Locate(context, run, images.strides, product);
    }
    MultiplyAll(context, filter_.groups, [&](int64_t group) {
      Product own = product;
      own.a = images.data + group * inputs_;
      own.b = run.weights + group * group_size_;
      own.c = run.output + group * columns_;
      own.epilogue = run.epilogue.From(group * columns_, group * columns_);
      return own;
    });
  }

 private:
  // Tells the product where the windows and their taps are.
  void Locate(const Context& context, const ConvolutionRun& run, const Dims& strides,
              Product& product) const {
    const Window& window = run.window;
    Dims windows = {run.batch};
    Dims window_steps = {strides[0]};
    Dims runs = window.kernel;
    Dims run_steps;
    for (size_t axis = 0; axis < window.input.size(); ++axis) {
      windows.push_back(window.output[axis]);
      window_steps.push_back(window.strides[axis] * strides[axis + 1]);
      run_steps.push_back(window.dilations[axis] * strides[axis + 1]);
    }
    // Taps that touch in memory are one run, which matters when there are few channels.
    if (run_steps.back() == inputs_) runs.back() = 1;
    auto* offsets = context.Scratch<int64_t>(product.rows + ElementCount(runs));
    GridOffsets(windows, window_steps, offsets);
    GridOffsets(runs, run_steps, offsets + product.rows);
    product.row_starts = offsets;
    product.runs = {offsets + product.rows, static_cast<size_t>(ElementCount(runs))};
  }

  Isa isa_;
  Filter filter_;
  int64_t inputs_;  // These four are of one group.
  int64_t columns_;
  int64_t depth_;
  int64_t group_size_;
};

}  // namespace

std::unique_ptr<Convolution> DirectConvolution(Isa isa, const Filter& filter) {
  return std::make_unique<Direct>(isa, filter);
}

}  // namespace tenon::cpu
