// The methods that compute a float32 convolution: direct, depthwise and Winograd. All of them take
// images with their channels last. A "tap" is one position of the kernel, so a 3x3 kernel has nine.

#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "providers/cpu/elementwise/activate.h"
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
  const float* weights;  // Packed by the method's Pack.
  float* output;
  Epilogue epilogue;
};

class Convolution {
 public:
  Convolution() = default;
  Convolution(const Convolution&) = delete;
  Convolution& operator=(const Convolution&) = delete;
  virtual ~Convolution() = default;

  // `layout` names the packed form of the weights, and `packed_size` counts its floats. The
  // original weights that Pack reads may be unaligned.
  virtual std::string layout() const = 0;
  virtual int64_t packed_size() const = 0;
  virtual void Pack(const Context& context, const void* weights, float* packed) const = 0;

  // Whether Run makes a padded copy of the image.
  virtual bool pads_a_copy() const { return false; }
  virtual void Run(const Context& context, const ConvolutionRun& run) const = 0;
};

// Computes any convolution, as a matrix product for each group.
std::unique_ptr<Convolution> DirectConvolution(Isa isa, const Filter& filter);

// Computes a convolution in which each output channel reads only its own input channel.
std::unique_ptr<Convolution> DepthwiseConvolution(const Filter& filter);

// Requires one group, a 3x3 kernel, and strides and dilations of 1. Returns null if direct
// convolution is faster on images of this size. The size may be a guess.
std::unique_ptr<Convolution> WinogradConvolution(Isa isa, const Filter& filter, int64_t height,
                                                 int64_t width);

}  // namespace tenon::cpu
