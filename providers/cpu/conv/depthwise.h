// The method for convolutions whose groups are too narrow for a matrix product: depthwise ones,
// groups of a few channels, and filters of one or two channels.

#pragma once

#include <memory>
#include <string>

#include "providers/cpu/conv/convolution.h"
#include "providers/cpu/conv/depthwise_row.h"

namespace tenon::cpu {

// Whether this method can compute the node's convolution, and is the fastest.
bool SuitsDepthwise(const Context& context, const Filter& filter);

// `input`, `layout` and `source` are as in LaneWeights.
std::unique_ptr<Convolution> DepthwiseConvolution(const Packer& packer, size_t input,
                                                  const std::string& layout, const Filter& filter,
                                                  LaneWeights::Source source);

}  // namespace tenon::cpu
