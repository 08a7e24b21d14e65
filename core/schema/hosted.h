// What the compiler and the executor must agree on about the operands of the hosted operators.

#pragma once

#include <algorithm>
#include <utility>

#include "tenon/node.hpp"

namespace tenon::core {

// Loop and Scan have carried values, which each pass of the body hands to the next pass. This says
// how many there are, and at which position they start in each list of operands. The node's outputs
// are the final carried values, followed by the values that it collects from all passes.
struct Carried {
  size_t count;
  size_t node_input;
  size_t body_input;
  size_t body_output;
};

// A Loop's first inputs are the trip count and the condition, and so are those of its body. The
// body's first output is the next condition.
inline Carried CarriedByLoop(const NodeView& loop) {
  return {.count = std::max<size_t>(loop.input_count(), 2) - 2,
          .node_input = 2,
          .body_input = 2,
          .body_output = 1};
}

// At opset 8, a Scan's first input holds sequence lengths, and every operand has a batch axis.
inline bool IsBatchedScan(const NodeView& scan) { return scan.opset() < 9; }

inline Carried CarriedByScan(const NodeView& scan) {
  const size_t first = IsBatchedScan(scan) ? 1 : 0;
  const int64_t scanned = scan.attributes().Int("num_scan_inputs");
  Require(scanned >= 1 && std::cmp_less_equal(scanned + first, scan.input_count()),
          "it cannot scan ", scanned, " of its ", scan.input_count(), " inputs");
  return {.count = scan.input_count() - first - static_cast<size_t>(scanned),
          .node_input = first,
          .body_input = 0,
          .body_output = 0};
}

// An item of one of Scan's lists of axes or directions, which are all zeros by default.
inline int64_t ItemOrZero(Shape list, size_t index) {
  return index < list.size() ? list[index] : 0;
}

inline Dims WithAxis(Shape shape, size_t axis, int64_t size) {
  Dims result = shape.first(axis);
  result.push_back(size);
  result.append(shape.subspan(axis));
  return result;
}

inline Dims WithoutAxis(Shape shape, size_t axis) {
  Dims result = shape.first(axis);
  result.append(shape.subspan(axis + 1));
  return result;
}

// Replaces each symbol in a shape from inside a body, since it holds for one pass only.
inline Dims WithoutSymbols(Shape shape, int64_t replacement) {
  Dims dims = shape;
  std::ranges::replace_if(dims, [](int64_t dim) { return !IsKnown(dim); }, replacement);
  return dims;
}

// The keys of the maps that a ZipMap makes.
inline TensorView ZipMapLabels(const Attributes& attributes) {
  const bool are_strings = !attributes.Strings("classlabels_strings").empty();
  Require(are_strings || !attributes.Ints("classlabels_int64s").empty(), "it has no labels");
  return attributes.Find(are_strings ? "classlabels_strings" : "classlabels_int64s");
}

// For each rank that a ByRank node has no branch for, this attribute says why the rank does not
// fit.
inline std::string RankRefusalName(size_t rank) { return Text("rank_", rank); }

}  // namespace tenon::core
