// The methods that compute a float32 convolution: direct, depthwise and Winograd. All of them take
// images with their channels last. A "tap" is one position of the kernel, so a 3x3 kernel has nine.

#pragma once

#include <cstdint>
#include <memory>

#include "providers/cpu/elementwise/activate.h"
#include "providers/cpu/matmul/weights.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// The sizes of weights in ONNX's layout, which is [outputs, inputs of one group, kernel...]. The
// field `inputs` counts the channels of all groups.
struct Filter {
  Filter(Shape weights, int64_t groups)
      : groups(groups),
        outputs(weights[0]),
        inputs(weights[1] * groups),
        kernel(weights.subspan(2)) {}

  int64_t taps() const { return ElementCount(kernel); }
  bool is_depthwise() const { return groups > 1 && inputs == groups && outputs == groups; }

  int64_t groups;
  int64_t outputs;
  int64_t inputs;
  Dims kernel;
};

inline int64_t Groups(const NodeView& node) { return node.attributes().Int("group"); }

// Returns whether input `index` is constant weights that can be packed while loading. Invalid
// weights are left for the shape rule to refuse, if the node ever runs.
inline bool HasConstantFilter(const NodeView& node, size_t index) {
  const TensorView weights = node.input(index);
  return weights.is_constant() && weights.rank() >= 3 && weights.count() > 0 && Groups(node) >= 1 &&
         weights.shape()[0] % Groups(node) == 0;
}

struct ConvolutionRun {
  const Window& window;
  int64_t batch;
  const float* input;
  float* output;
  Epilogue epilogue;
};

class Convolution {
 public:
  Convolution() = default;
  Convolution(const Convolution&) = delete;
  Convolution& operator=(const Convolution&) = delete;
  virtual ~Convolution() = default;

  // Whether Run makes a padded copy of the image.
  virtual bool pads_a_copy() const { return false; }
  virtual void Run(const Context& context, const ConvolutionRun& run) const = 0;
};

// Computes any convolution, as a matrix product for each group. The rows of each matrix are ordered
// by tap, and within a tap by input channel.
std::unique_ptr<Convolution> DirectConvolution(const Filter& filter, SharedWeights weights);

// Computes a convolution in which each output channel reads only its own input channel. This and
// WinogradConvolution pack input 1, which must be dense float32.
std::unique_ptr<Convolution> DepthwiseConvolution(const Packer& packer, const Filter& filter);

// Winograd's algorithm requires one group, a 3x3 kernel, and strides and dilations of 1.
struct WinogradChoice {
  // Chooses for images of this size, which may be a guess.
  static WinogradChoice Of(const Context& context, const Filter& filter, int64_t height,
                           int64_t width);

  int size = 0;  // The height and the width of a tile, or 0 if direct convolution is faster.
  bool rounds_to_int16 = false;
};

std::unique_ptr<Convolution> WinogradConvolution(const PrepareContext& context,
                                                 const Filter& filter, WinogradChoice choice);

}  // namespace tenon::cpu
