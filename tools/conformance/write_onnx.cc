#include "tools/conformance/write_onnx.h"

#include <memory>

#include "onnx-ml.upb.h"

namespace tenon::conformance {
namespace {

using Arena = std::unique_ptr<upb_Arena, void (*)(upb_Arena*)>;

upb_StringView View(std::string_view text) { return {text.data(), text.size()}; }

void Write(const Value& value, onnx_TensorProto* proto, upb_Arena* arena) {
  onnx_TensorProto_set_data_type(proto, value.type());
  for (const int64_t dim : value.shape()) onnx_TensorProto_add_dims(proto, dim, arena);
  onnx_TensorProto_set_raw_data(
      proto, {static_cast<const char*>(value.view().data()), value.view().bytes()});
}

void Write(const Input& tensor, onnx_TensorProto* proto, upb_Arena* arena) {
  onnx_TensorProto_set_name(proto, View(tensor.name));
  Write(tensor.value, proto, arena);
}

void WriteInts(Shape list, onnx_AttributeProto* proto, upb_Arena* arena) {
  onnx_AttributeProto_set_type(proto, onnx_AttributeProto_INTS);
  for (const int64_t item : list) onnx_AttributeProto_add_ints(proto, item, arena);
}

void Write(const Attribute& attribute, onnx_AttributeProto* proto, upb_Arena* arena) {
  if (const auto* number = std::get_if<int64_t>(&attribute)) {
    onnx_AttributeProto_set_type(proto, onnx_AttributeProto_INT);
    onnx_AttributeProto_set_i(proto, *number);
  } else if (const auto* real = std::get_if<float>(&attribute)) {
    onnx_AttributeProto_set_type(proto, onnx_AttributeProto_FLOAT);
    onnx_AttributeProto_set_f(proto, *real);
  } else if (const auto* text = std::get_if<std::string>(&attribute)) {
    onnx_AttributeProto_set_type(proto, onnx_AttributeProto_STRING);
    onnx_AttributeProto_set_s(proto, View(*text));
  } else if (const auto* list = std::get_if<Dims>(&attribute)) {
    WriteInts(*list, proto, arena);
  } else if (const auto* numbers = std::get_if<std::vector<int64_t>>(&attribute)) {
    WriteInts(*numbers, proto, arena);
  } else if (const auto* reals = std::get_if<std::vector<float>>(&attribute)) {
    onnx_AttributeProto_set_type(proto, onnx_AttributeProto_FLOATS);
    for (const float item : *reals) onnx_AttributeProto_add_floats(proto, item, arena);
  } else if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute)) {
    onnx_AttributeProto_set_type(proto, onnx_AttributeProto_STRINGS);
    for (const std::string& item : *texts) {
      onnx_AttributeProto_add_strings(proto, View(item), arena);
    }
  } else {
    onnx_AttributeProto_set_type(proto, onnx_AttributeProto_TENSOR);
    Write(std::get<Value>(attribute), onnx_AttributeProto_mutable_t(proto, arena), arena);
  }
}

void Write(const Node& node, onnx_NodeProto* proto, upb_Arena* arena) {
  onnx_NodeProto_set_op_type(proto, View(node.op));
  if (!node.domain.empty()) onnx_NodeProto_set_domain(proto, View(node.domain));
  for (const std::string& name : node.inputs) onnx_NodeProto_add_input(proto, View(name), arena);
  for (const std::string& name : node.outputs) onnx_NodeProto_add_output(proto, View(name), arena);
  for (const auto& [name, value] : node.attributes) {
    onnx_AttributeProto* attribute = onnx_NodeProto_add_attribute(proto, arena);
    onnx_AttributeProto_set_name(attribute, View(name));
    Write(value, attribute, arena);
  }
}

void Declare(const Input& port, bool has_free_sizes, onnx_ValueInfoProto* proto, upb_Arena* arena) {
  onnx_ValueInfoProto_set_name(proto, View(port.name));
  if (!port.value) return;
  auto* type =
      onnx_TypeProto_mutable_tensor_type(onnx_ValueInfoProto_mutable_type(proto, arena), arena);
  onnx_TypeProto_Tensor_set_elem_type(type, port.value.type());
  onnx_TensorShapeProto* shape = onnx_TypeProto_Tensor_mutable_shape(type, arena);
  for (const int64_t size : port.value.shape()) {
    auto* dim = onnx_TensorShapeProto_add_dim(shape, arena);
    if (!has_free_sizes) onnx_TensorShapeProto_Dimension_set_dim_value(dim, size);
  }
}

template <class Message>
std::string Serialize(char* (*serialize)(const Message*, upb_Arena*, size_t*),
                      const Message* message, upb_Arena* arena) {
  size_t size = 0;
  const char* bytes = serialize(message, arena, &size);
  if (bytes == nullptr) throw std::bad_alloc();
  return {bytes, size};
}

}  // namespace

std::string SerializeModel(const Case& test) {
  const Arena owner(upb_Arena_New(), upb_Arena_Free);
  upb_Arena* arena = owner.get();
  onnx_ModelProto* model = onnx_ModelProto_new(arena);
  onnx_ModelProto_set_ir_version(model, 10);
  onnx_OperatorSetIdProto_set_version(onnx_ModelProto_add_opset_import(model, arena), test.opset);
  for (const auto& [domain, version] : test.other_opsets) {
    onnx_OperatorSetIdProto* opset = onnx_ModelProto_add_opset_import(model, arena);
    onnx_OperatorSetIdProto_set_domain(opset, View(domain));
    onnx_OperatorSetIdProto_set_version(opset, version);
  }
  onnx_GraphProto* graph = onnx_ModelProto_mutable_graph(model, arena);
  onnx_GraphProto_set_name(graph, View("case"));
  for (const Node& node : test.nodes) Write(node, onnx_GraphProto_add_node(graph, arena), arena);
  for (const Input& constant : test.constants) {
    Write(constant, onnx_GraphProto_add_initializer(graph, arena), arena);
  }
  for (const Input& input : test.inputs) {
    Declare(input, test.has_free_sizes, onnx_GraphProto_add_input(graph, arena), arena);
  }
  for (const Input& output : test.outputs) {
    Declare(output, test.has_free_sizes, onnx_GraphProto_add_output(graph, arena), arena);
  }
  return Serialize(onnx_ModelProto_serialize, model, arena);
}

std::string SerializeTensor(const Input& tensor) {
  const Arena arena(upb_Arena_New(), upb_Arena_Free);
  onnx_TensorProto* proto = onnx_TensorProto_new(arena.get());
  Write(tensor, proto, arena.get());
  return Serialize(onnx_TensorProto_serialize, proto, arena.get());
}

}  // namespace tenon::conformance
