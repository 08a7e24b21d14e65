// ConvTranspose in plain loops on the host, for weights that oneDNN cannot be trusted with.

#pragma once

#include <cstdint>
#include <span>
#include <tenon/provider.hpp>

namespace tenon::onednn {

struct Scattering {
  Window window;
  int64_t groups;
  // The numbers of input and output channels in one group.
  int64_t inputs;
  int64_t outputs;
};

// Adds each input pixel, times each weight, to the pixel of `y` on which that product falls. All
// three are row-major, and the weights have the shape [groups, outputs, inputs, kernel...].
void AddScattered(const Context& context, const Scattering& sizes, const float* x,
                  const float* weights, std::span<float> y);

}  // namespace tenon::onednn
