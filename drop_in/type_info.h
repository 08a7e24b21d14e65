#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "drop_in/entry.h"

struct OrtTensorTypeAndShapeInfo {
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  bool has_shape = false;
  std::vector<int64_t> dims{};           // -1 where free.
  std::vector<std::string> dim_names{};  // May be shorter than `dims`.
};

struct OrtSequenceTypeInfo {
  std::shared_ptr<const OrtTypeInfo> item;
};

struct OrtMapTypeInfo {
  ONNXTensorElementDataType key;
  std::shared_ptr<const OrtTypeInfo> value;
};

struct OrtOptionalTypeInfo {
  std::shared_ptr<const OrtTypeInfo> contained;
};

struct OrtTypeInfo {
  ONNXType kind() const;

  std::variant<std::monostate, OrtTensorTypeAndShapeInfo, OrtSequenceTypeInfo, OrtMapTypeInfo,
               OrtOptionalTypeInfo>
      details;
};

namespace tenon::drop_in {

// ONNX Runtime numbers the element types as ONNX does, except for the newest.
ONNXTensorElementDataType ToPeer(ElementType type);
ElementType FromPeer(ONNXTensorElementDataType type);

OrtTensorTypeAndShapeInfo DescribeTensor(TensorView tensor);
OrtTypeInfo DescribeValue(TensorView value);
OrtTypeInfo DescribePort(const Port& port);

}  // namespace tenon::drop_in
