// The parts of Resize. Every filter is separable, so each axis has a table of its own.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tenon/provider.hpp"
#include "tenon/resampling.hpp"

namespace tenon::cpu {

struct WeightedPixel {
  int64_t source;
  double weight;
};

// For each output position along one axis, the input positions that it blends and their weights.
class Taps {
 public:
  // The tables are scratch of `context`.
  Taps(const Context& context, const Resampling& resampling, size_t axis);

  size_t axis() const { return axis_; }
  // The length of the axis in the input, and in the output.
  int64_t size() const { return size_; }
  int64_t count() const { return count_; }
  // These are in ascending order, and there is at least one.
  std::span<const WeightedPixel> of(int64_t index) const {
    return {taps_ + starts_[index], taps_ + starts_[index + 1]};
  }
  // The largest number of taps that an output has.
  int64_t most() const { return most_; }
  // The outputs that get the extrapolation value.
  std::span<const int64_t> outside() const { return outside_; }
  bool is_identity() const;

 private:
  size_t axis_;
  int64_t size_;
  int64_t count_;
  int64_t most_ = 0;
  WeightedPixel* taps_;
  int64_t* starts_;
  std::vector<int64_t> outside_;
};

// These compute the node's output. `axes` has the axes that change, at least one, in order.
void ResizeNearest(const KernelContext& context, std::span<const Taps> axes);
void ResizeFiltered(const KernelContext& context, std::span<const Taps> axes);

}  // namespace tenon::cpu
