// What the methods that compute a float32 convolution share, and the direct one. All of them take
// images with their channels last. A "tap" is one position of the kernel, so a 3x3 kernel has nine.

#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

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

  int64_t groups;
  int64_t outputs;
  int64_t inputs;
  Dims kernel;
};

inline int64_t Groups(const NodeView& node) { return node.attributes().Int("group"); }

// The node's strides or dilations, which are ones unless it gives them. Input 1 must be its
// weights.
Dims AxisSteps(const NodeView& node, std::string_view attribute);

// The spatial sizes of the node's result, with `guess` for those that are not known yet.
Dims OutputSpace(const NodeView& node, Shape guess);

// Reads an element of weights, which may be unaligned in a model's file.
inline float UnalignedFloat(const void* data, int64_t index) {
  float value = 0;
  std::memcpy(&value, static_cast<const char*>(data) + index * sizeof value, sizeof value);
  return value;
}

// Returns a bias that is repeated to at least `count` values. A null bias stays null.
const float* RepeatedBias(const Context& context, const float* bias, int64_t channels,
                          int64_t count);

// Returns whether input `index` is constant weights that can be packed while loading. Invalid
// weights are left for the shape rule to refuse, if the node ever runs.
inline bool HasConstantFilter(const NodeView& node, size_t index) {
  const TensorView weights = node.input(index);
  return weights.is_constant() && weights.rank() >= 3 && weights.count() > 0 && Groups(node) >= 1 &&
         weights.shape()[0] % Groups(node) == 0;
}

// Whether the weights, which are input 1, have no infinity and no NaN. Such a weight turns a zero
// into NaN, so a method may skip a Conv's padding, or pad a ConvTranspose's input, only without
// one.
bool HasFiniteWeights(const NodeView& node);

struct ConvolutionRun {
  const Window& window;
  int64_t batch;
  const float* input;
  float* output;
  Epilogue epilogue;
  const float* next_input = nullptr;  // As Product::next_a.
};

class Convolution {
 public:
  Convolution() = default;
  Convolution(const Convolution&) = delete;
  Convolution& operator=(const Convolution&) = delete;
  virtual ~Convolution() = default;

  // Whether Run makes a copy of the image.
  virtual bool CopiesInput(const Window& /*window*/) const { return false; }
  // Bands of rows give the bits that the whole image gives, if they begin at multiples of this
  // number. It is 0 if no bands do.
  virtual int64_t BandAlignment(const Window& /*window*/) const { return 1; }
  virtual void Run(const Context& context, const ConvolutionRun& run) const = 0;
};

// Computes any convolution, as a matrix product for each group. The rows of each matrix are ordered
// by tap, and within a tap by input channel.
std::unique_ptr<Convolution> DirectConvolution(const Filter& filter, SharedWeights weights);

}  // namespace tenon::cpu
