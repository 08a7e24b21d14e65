// Cuts a model apart at chosen values, so that its nodes no longer feed each other. For example,
//
//   a = Conv(x, w)      y = Relu(a)
//
// cut at `a` and `y` has the further inputs `a` and `y`, and these nodes, whose results are its
// outputs:
//
//   a/isolated = Conv(x, w)      y/isolated = Relu(a)

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

inline constexpr std::string_view kIsolatedSuffix = "/isolated";

struct CutModel {
  std::string bytes;
  std::vector<Input> inputs;    // The inputs that the model has gained, with their values.
  std::vector<Input> expected;  // Its outputs, with the values that they had in the whole model.
};

// Returns whether the bytes are a ModelProto with a graph, unlike those of a saved plan.
bool IsOnnxModel(std::string_view bytes);

// Cuts the model at each of the values that a node of its main graph makes. A container becomes an
// output, but is not cut.
CutModel CutAt(std::string_view model, const std::map<std::string, Value>& values);

}  // namespace tenon::cli
