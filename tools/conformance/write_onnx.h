// Serializes a case's model as an ONNX ModelProto, and a tensor as a TensorProto.

#pragma once

#include <string>

#include "tools/conformance/case.h"

namespace tenon::conformance {

std::string SerializeModel(const Case& test);
std::string SerializeTensor(const Input& tensor);

}  // namespace tenon::conformance
