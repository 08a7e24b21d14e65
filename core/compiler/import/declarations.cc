#include "core/compiler/import/declarations.h"

namespace tenon::core {
namespace {

ElementType Checked(int32_t number) {
  const auto type = static_cast<ElementType>(number);
  return Bits(type) != 0 ? type : kUndefined;
}

// Goes through an optional, a sequence and a map to the tensors inside. Null for any other type.
const onnx_TypeProto_Tensor* Unwrap(const onnx_TypeProto* type, Port& port) {
  if (type != nullptr && onnx_TypeProto_has_optional_type(type)) {
    port.declared.set_flag(TENON_OPTIONAL, true);
    type = onnx_TypeProto_Optional_elem_type(onnx_TypeProto_optional_type(type));
  }
  if (type != nullptr && onnx_TypeProto_has_sequence_type(type)) {
    port.declared.set_kind(TENON_KIND_SEQUENCE);
    type = onnx_TypeProto_Sequence_elem_type(onnx_TypeProto_sequence_type(type));
  }
  if (type != nullptr && onnx_TypeProto_has_map_type(type)) {
    if (port.declared.kind() == TENON_KIND_TENSOR) port.declared.set_kind(TENON_KIND_MAP);
    port.key_type = Checked(onnx_TypeProto_Map_key_type(onnx_TypeProto_map_type(type)));
    type = onnx_TypeProto_Map_value_type(onnx_TypeProto_map_type(type));
  }
  const onnx_TypeProto_Tensor* tensor =
      type != nullptr ? onnx_TypeProto_tensor_type(type) : nullptr;
  if (tensor != nullptr) port.declared.set_type(Checked(onnx_TypeProto_Tensor_elem_type(tensor)));
  return tensor;
}

}  // namespace

std::optional<Tensor> ReadAttribute(const onnx_AttributeProto* proto, TensorReader& tensors) {
  switch (onnx_AttributeProto_type(proto)) {
    case onnx_AttributeProto_FLOAT:
      return Tensor::Scalar(onnx_AttributeProto_f(proto));
    case onnx_AttributeProto_INT:
      return Tensor::Scalar(onnx_AttributeProto_i(proto));
    case onnx_AttributeProto_STRING:
      return Tensor::String(View(onnx_AttributeProto_s(proto)));
    case onnx_AttributeProto_TENSOR:
      if (!onnx_AttributeProto_has_t(proto)) break;
      return tensors.Read(onnx_AttributeProto_t(proto));
    case onnx_AttributeProto_FLOATS: {
      const auto values = Repeated(onnx_AttributeProto_floats, proto);
      return Tensor::Copy(kFloat32, Dims{std::ssize(values)}, values.data());
    }
    case onnx_AttributeProto_INTS:
      return Tensor::Ints(Repeated(onnx_AttributeProto_ints, proto));
    case onnx_AttributeProto_STRINGS:
      return CopyStrings(Repeated(onnx_AttributeProto_strings, proto));
    case onnx_AttributeProto_SPARSE_TENSOR: {
      if (!onnx_AttributeProto_has_sparse_tensor(proto)) break;
      Tensor value = tensors.Read(onnx_AttributeProto_sparse_tensor(proto));
      value.CopyToHeap();
      return value;
    }
    case onnx_AttributeProto_TYPE_PROTO: {
      Port port;
      Unwrap(onnx_AttributeProto_tp(proto), port);
      return Tensor::Ints(Dims{port.declared.kind(), port.declared.type()});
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
  Port port;
  Unwrap(onnx_ValueInfoProto_type(proto), port);
  return port.declared.type();
}

Port ReadPort(const onnx_ValueInfoProto* proto, std::vector<std::string>& unsupported) {
  Port port;
  port.name = View(onnx_ValueInfoProto_name(proto));
  const onnx_TypeProto* type = onnx_ValueInfoProto_type(proto);
  const onnx_TypeProto_Tensor* tensor = Unwrap(type, port);
  const bool is_plain = port.declared.kind() == TENON_KIND_TENSOR && !port.declared.is_optional();
  if (tensor == nullptr && type != nullptr &&
      (!is_plain || onnx_TypeProto_has_sparse_tensor_type(type))) {
    unsupported.push_back(Text("the sparse or nested type of \"", port.name, "\""));
  }
  if (tensor == nullptr || !is_plain || !onnx_TypeProto_Tensor_has_shape(tensor)) return port;
  Within(
      [&] { return Text("value \"", port.name, "\""); },
      [&] {
        Dims dims;
        for (const auto* dim :
             Repeated(onnx_TensorShapeProto_dim, onnx_TypeProto_Tensor_shape(tensor))) {
          // Some exporters write -1 for a free dimension.
          const int64_t size = onnx_TensorShapeProto_Dimension_dim_value(dim);
          const bool fixed = onnx_TensorShapeProto_Dimension_has_dim_value(dim) && size >= 0;
          dims.push_back(fixed ? size : kUnknown);
          port.dim_names.emplace_back(View(onnx_TensorShapeProto_Dimension_dim_param(dim)));
          port.dim_denotations.emplace_back(View(onnx_TensorShapeProto_Dimension_denotation(dim)));
        }
        port.declared.SetShape(dims);
      });
  return port;
}

}  // namespace tenon::core
