// The method for convolutions whose windows lie mostly in the padding, as those with large
// dilations do. Each tap is a matrix product of its own, over only the outputs for which it lies
// inside the image.

#pragma once

#include <memory>

#include "providers/cpu/conv/convolution.h"

namespace tenon::cpu {

// Whether this method can compute the node's convolution, and is the fastest.
bool SuitsTapByTap(const Context& context, const Filter& filter);

std::unique_ptr<Convolution> TapByTapConvolution(const Packer& packer, const Filter& filter);

}  // namespace tenon::cpu
