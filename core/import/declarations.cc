#include "core/import/declarations.h"

namespace tenon::core {
namespace {

const onnx_TypeProto_Tensor* TensorType(const onnx_ValueInfoProto* proto) {
  const onnx_TypeProto* type = onnx_ValueInfoProto_type(proto);
  return type != nullptr ? onnx_TypeProto_tensor_type(type) : nullptr;
}

std::string_view UnsupportedKind(const onnx_ValueInfoProto* proto) {
  const onnx_TypeProto* type = onnx_ValueInfoProto_type(proto);
  if (type == nullptr) return "";
  if (onnx_TypeProto_has_sequence_type(type)) return "sequence";
  if (onnx_TypeProto_has_optional_type(type)) return "optional";
  if (onnx_TypeProto_has_map_type(type)) return "map";
  if (onnx_TypeProto_has_sparse_tensor_type(type)) return "sparse tensor";
  return DeclaredType(proto) == kString ? "string" : "";
}

}  // namespace

std::optional<Tensor> ReadAttribute(const onnx_AttributeProto* proto, TensorReader& tensors) {
  switch (onnx_AttributeProto_type(proto)) {
    case onnx_AttributeProto_FLOAT:
      return Tensor::Scalar(onnx_AttributeProto_f(proto));
    case onnx_AttributeProto_INT:
      return Tensor::Scalar(onnx_AttributeProto_i(proto));
    case onnx_AttributeProto_STRING:
      return Tensor::Strings({}, {Text(View(onnx_AttributeProto_s(proto)))});
    case onnx_AttributeProto_TENSOR:
      if (!onnx_AttributeProto_has_t(proto)) break;
      return tensors.Read(onnx_AttributeProto_t(proto));
    case onnx_AttributeProto_FLOATS: {
      const auto values = Repeated(onnx_AttributeProto_floats, proto);
      return Tensor::Copy(kFloat32, Dims{std::ssize(values)}, values.data());
    }
    case onnx_AttributeProto_INTS:
      return Tensor::Ints(Repeated(onnx_AttributeProto_ints, proto));
    case onnx_AttributeProto_STRINGS: {
      std::vector<std::string> strings;
      for (const upb_StringView text : Repeated(onnx_AttributeProto_strings, proto)) {
        strings.emplace_back(View(text));
      }
      const Dims shape = {std::ssize(strings)};
      return Tensor::Strings(shape, std::move(strings));
    }
    case onnx_AttributeProto_UNDEFINED:
      break;
    default:
      return std::nullopt;
  }
  Fail(TENON_INVALID_MODEL, "the attribute \"", View(onnx_AttributeProto_name(proto)),
       "\" has no type or no value");
}

ElementType DeclaredType(const onnx_ValueInfoProto* proto) {
  const onnx_TypeProto_Tensor* tensor = TensorType(proto);
  if (tensor == nullptr) return kUndefined;
  const auto type = static_cast<ElementType>(onnx_TypeProto_Tensor_elem_type(tensor));
  return Bits(type) != 0 ? type : kUndefined;
}

Port ReadPort(const onnx_ValueInfoProto* proto, std::vector<std::string>& unsupported) {
  Port port = {Text(View(onnx_ValueInfoProto_name(proto))), Tensor(DeclaredType(proto)), {}};
  if (const std::string_view kind = UnsupportedKind(proto); !kind.empty()) {
    unsupported.push_back(Text("the ", kind, " type of \"", port.name, "\""));
  }
  const onnx_TypeProto_Tensor* tensor = TensorType(proto);
  if (tensor == nullptr || !onnx_TypeProto_Tensor_has_shape(tensor)) return port;
  Within([&] { return Text("value \"", port.name, "\""); },
         [&] {
           Dims dims;
           for (const auto* dim :
                Repeated(onnx_TensorShapeProto_dim, onnx_TypeProto_Tensor_shape(tensor))) {
             // Some exporters write -1 for a free dimension.
             const int64_t size = onnx_TensorShapeProto_Dimension_dim_value(dim);
             const bool fixed = onnx_TensorShapeProto_Dimension_has_dim_value(dim) && size >= 0;
             dims.push_back(fixed ? size : kUnknown);
             port.dim_names.emplace_back(View(onnx_TensorShapeProto_Dimension_dim_param(dim)));
           }
           port.declared.SetShape(dims);
         });
  return port;
}

}  // namespace tenon::core
