// The ways to compute a convolution. All take images with their channels last.

#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "providers/cpu/elementwise/activate.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Weights in ONNX's layout: [outputs, inputs of one group, kernel...].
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

inline int64_t Groups(const NodeView& node) { return node.attributes().Int("group", 1); }

// Weights that make no sense are left for the shape rule to refuse, should the node ever run.
inline bool HasConstantFilter(const NodeView& node, size_t index) {
  const TensorView weights = node.input(index);
  return weights.is_constant() && weights.rank() >= 3 && weights.count() > 0 && Groups(node) >= 1 &&
         weights.shape()[0] % Groups(node) == 0;
}

struct ConvolutionRun {
  const Window& window;
  int64_t batch;
  const float* input;
  const float* weights;  // Packed.
  float* output;
  Epilogue epilogue;
};

class Convolution {
 public:
  Convolution() = default;
  Convolution(const Convolution&) = delete;
  Convolution& operator=(const Convolution&) = delete;
  virtual ~Convolution() = default;

  // The name and the size in floats of its packed weights. The original ones may be unaligned.
  virtual std::string layout() const = 0;
  virtual int64_t packed_size() const = 0;
  virtual void Pack(const Context& context, const void* weights, float* packed) const = 0;

  virtual bool pads_a_copy() const { return false; }
  virtual void Run(const Context& context, const ConvolutionRun& run) const = 0;
};

// Any convolution, as a matrix product for each group.
std::unique_ptr<Convolution> DirectConvolution(Isa isa, const Filter& filter);

// One input channel for each output channel.
std::unique_ptr<Convolution> DepthwiseConvolution(const Filter& filter);

// For one group, a 3x3 kernel, and no stride or dilation. Null if the direct way is faster on
// images of this size, which need only be a guess.
std::unique_ptr<Convolution> WinogradConvolution(Isa isa, const Filter& filter, int64_t height,
                                                 int64_t width);

}  // namespace tenon::cpu
