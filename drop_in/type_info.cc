// Descriptions of types and shapes.

#include "drop_in/type_info.h"

ONNXType OrtTypeInfo::kind() const {
  constexpr ONNXType kKinds[] = {ONNX_TYPE_UNKNOWN, ONNX_TYPE_TENSOR, ONNX_TYPE_SEQUENCE,
                                 ONNX_TYPE_MAP, ONNX_TYPE_OPTIONAL};
  return kKinds[details.index()];
}

namespace tenon::drop_in {
namespace {

std::shared_ptr<const OrtTypeInfo> Nested(OrtTypeInfo info) {
  return std::make_shared<const OrtTypeInfo>(std::move(info));
}

// `key` is kUndefined unless the container is a map or a sequence of maps.
OrtTypeInfo DescribeContainer(int32_t kind, ElementType key, ElementType element) {
  OrtTypeInfo info = {OrtTensorTypeAndShapeInfo{ToPeer(element)}};
  if (key != kUndefined) info = {OrtMapTypeInfo{ToPeer(key), Nested(info)}};
  if (kind == TENON_KIND_SEQUENCE) info = {OrtSequenceTypeInfo{Nested(info)}};
  return info;
}

void DefineShapeEntries(OrtApi& api) {
  using Info = OrtTensorTypeAndShapeInfo;
  Define(api.CreateTensorTypeAndShapeInfo, [] { return new Info; });
  api.ReleaseTensorTypeAndShapeInfo = Delete;
  Define(api.SetTensorElementType,
         [](Info& info, ONNXTensorElementDataType type) { info.type = type; });
  Define(api.SetDimensions, [](Info& info, const int64_t* dims, size_t rank) {
    const std::span given = Array(dims, rank);
    Require(std::ranges::all_of(given, [](int64_t dim) { return dim >= -1; }),
            "a dimension is below -1");
    info.dims.assign(given.begin(), given.end());
    info.has_shape = true;
  });
  Define(api.SetSymbolicDimensions, [](Info& info, const char** names, size_t rank) {
    const std::span given = Pointers(names, rank);
    info.dim_names.assign(given.begin(), given.end());
    info.dims.resize(std::max(info.dims.size(), rank), -1);
    info.has_shape = true;
  });
  Define(api.GetTensorElementType, [](const Info& info) { return info.type; });
  api.TensorTypeAndShape_HasShape = [](const Info* info) noexcept { return info->has_shape; };
  Define(api.GetDimensionsCount, [](const Info& info) { return info.dims.size(); });
  Define(api.GetDimensions, [](const Info& info, int64_t* dims, size_t room) {
    std::copy_n(info.dims.begin(), std::min(info.dims.size(), room), Array(dims, room).begin());
  });
  Define(api.GetSymbolicDimensions, [](const Info& info, const char** names, size_t room) {
    for (size_t axis = 0; axis < std::min(info.dims.size(), room); ++axis) {
      Array(names, room)[axis] = axis < info.dim_names.size() ? info.dim_names[axis].c_str() : "";
    }
  });
  Define(api.GetTensorShapeElementCount, [](const Info& info) {
    if (std::ranges::count(info.dims, -1) != 0) return SIZE_MAX;
    size_t count = 1;
    for (const int64_t dim : info.dims) {
      Require(!__builtin_mul_overflow(count, dim, &count), "the shape has too many elements");
    }
    return count;
  });
}

}  // namespace

ONNXTensorElementDataType ToPeer(ElementType type) {
  if (type == kUint2) return ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2;
  if (type == kInt2) return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2;
  return static_cast<ONNXTensorElementDataType>(type <= kFloat4E2M1 ? type : kUndefined);
}

ElementType FromPeer(ONNXTensorElementDataType type) {
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2) return kUint2;
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2) return kInt2;
  Require(type <= ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1, "there is no element type ",
          static_cast<int>(type));
  return static_cast<ElementType>(type);
}

OrtTensorTypeAndShapeInfo DescribeTensor(TensorView tensor) {
  OrtTensorTypeAndShapeInfo info = {ToPeer(tensor.type()), tensor.has_rank()};
  for (const int64_t dim : tensor.shape()) info.dims.push_back(std::max<int64_t>(dim, -1));
  return info;
}

OrtTypeInfo DescribeValue(TensorView value) {
  if (value.kind() == TENON_KIND_TENSOR) return {DescribeTensor(value)};
  if (value.kind() == TENON_KIND_NONE) return {};
  const bool has_items = value.kind() == TENON_KIND_SEQUENCE && value.count() > 0;
  const TensorView part = has_items ? value.item(0) : value;
  return DescribeContainer(
      value.kind(), part.kind() == TENON_KIND_MAP ? part.item(0).type() : kUndefined, value.type());
}

OrtTypeInfo DescribePort(const Port& port) {
  OrtTypeInfo info = DescribeContainer(port.kind, port.key_type, port.type);
  if (port.kind == TENON_KIND_TENSOR) {
    info = {OrtTensorTypeAndShapeInfo{
        ToPeer(port.type), port.has_rank, {port.shape.begin(), port.shape.end()}, port.dim_names}};
  }
  return port.is_optional ? OrtTypeInfo{OrtOptionalTypeInfo{Nested(info)}} : info;
}

void DefineTypeInfoEntries(OrtApi& api) {
  DefineShapeEntries(api);
  api.ReleaseTypeInfo = Delete;
  Define(api.GetOnnxTypeFromTypeInfo, [](const OrtTypeInfo& info) { return info.kind(); });
  Define(api.GetDenotationFromTypeInfo, [](const OrtTypeInfo&, const char*& text, size_t& length) {
    text = "";  // Tenon does not keep the denotations of types.
    length = 0;
  });
  Define(api.CastTypeInfoToTensorInfo, [](const OrtTypeInfo& info) {
    return std::get_if<OrtTensorTypeAndShapeInfo>(&info.details);
  });
  Define(api.CastTypeInfoToSequenceTypeInfo,
         [](const OrtTypeInfo& info) { return std::get_if<OrtSequenceTypeInfo>(&info.details); });
  Define(api.CastTypeInfoToMapTypeInfo,
         [](const OrtTypeInfo& info) { return std::get_if<OrtMapTypeInfo>(&info.details); });
  Define(api.CastTypeInfoToOptionalTypeInfo,
         [](const OrtTypeInfo& info) { return std::get_if<OrtOptionalTypeInfo>(&info.details); });
  Define(api.GetSequenceElementType,
         [](const OrtSequenceTypeInfo& info) { return new OrtTypeInfo(*info.item); });
  Define(api.GetMapKeyType, [](const OrtMapTypeInfo& info) { return info.key; });
  Define(api.GetMapValueType,
         [](const OrtMapTypeInfo& info) { return new OrtTypeInfo(*info.value); });
  Define(api.GetOptionalContainedTypeInfo,
         [](const OrtOptionalTypeInfo& info) { return new OrtTypeInfo(*info.contained); });
}

}  // namespace tenon::drop_in
