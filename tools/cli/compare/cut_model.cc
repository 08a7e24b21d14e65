#include "tools/cli/compare/cut_model.h"

#include <cstring>
#include <memory>
#include <new>
#include <span>

#include "onnx-ml.upb.h"

namespace tenon::cli {
namespace {

using ProtoArena = std::unique_ptr<upb_Arena, void (*)(upb_Arena*)>;

// The model's strings and weights stay where they are in `bytes`.
onnx_ModelProto* ParseModel(std::string_view bytes, upb_Arena* arena) {
  return onnx_ModelProto_parse_ex(bytes.data(), bytes.size(), nullptr,
                                  kUpb_DecodeOption_AliasString, arena);
}

upb_StringView CopyName(std::string_view name, upb_Arena* arena) {
  void* copy = upb_Arena_Malloc(arena, name.size());
  if (copy == nullptr) throw std::bad_alloc();
  return {static_cast<char*>(std::memcpy(copy, name.data(), name.size())), name.size()};
}

void AddInputLike(const Value& value, upb_StringView name, onnx_GraphProto* graph,
                  upb_Arena* arena) {
  onnx_ValueInfoProto* input = onnx_GraphProto_add_input(graph, arena);
  onnx_ValueInfoProto_set_name(input, name);
  auto* type =
      onnx_TypeProto_mutable_tensor_type(onnx_ValueInfoProto_mutable_type(input, arena), arena);
  onnx_TypeProto_Tensor_set_elem_type(type, value.type());
  onnx_TensorShapeProto* shape = onnx_TypeProto_Tensor_mutable_shape(type, arena);
  for (const int64_t size : value.shape()) {
    onnx_TensorShapeProto_Dimension_set_dim_value(onnx_TensorShapeProto_add_dim(shape, arena),
                                                  size);
  }
}

}  // namespace

bool IsOnnxModel(std::string_view bytes) {
  const ProtoArena arena(upb_Arena_New(), upb_Arena_Free);
  const onnx_ModelProto* model = ParseModel(bytes, arena.get());
  return model != nullptr && onnx_ModelProto_has_graph(model);
}

// The node that makes a value is renamed rather than those that read it, since these may lie in the
// branches and bodies of other nodes.
CutModel CutAt(std::string_view model, const std::map<std::string, Value>& values) {
  const ProtoArena owner(upb_Arena_New(), upb_Arena_Free);
  upb_Arena* arena = owner.get();
  onnx_ModelProto* proto = ParseModel(model, arena);
  Require(proto != nullptr, "the file is not an ONNX model");
  onnx_GraphProto* graph = onnx_ModelProto_mutable_graph(proto, arena);
  onnx_GraphProto_clear_output(graph);

  CutModel cut;
  size_t count = 0;
  onnx_NodeProto** nodes = onnx_GraphProto_mutable_node(graph, &count);
  for (onnx_NodeProto* node : std::span(nodes, count)) {
    upb_StringView* outputs = onnx_NodeProto_mutable_output(node, &count);
    for (upb_StringView& output : std::span(outputs, count)) {
      const auto found = values.find({output.data, output.size});
      if (found == values.end()) continue;
      const auto& [name, value] = *found;
      if (value.kind() == TENON_KIND_TENSOR) {
        AddInputLike(value, output, graph, arena);
        cut.inputs.push_back({name, value});
        output = CopyName(Text(name, kIsolatedSuffix), arena);
      }
      onnx_ValueInfoProto_set_name(onnx_GraphProto_add_output(graph, arena), output);
      cut.expected.push_back({{output.data, output.size}, value});
    }
  }
  size_t size = 0;
  const char* bytes = onnx_ModelProto_serialize(proto, arena, &size);
  if (bytes == nullptr) throw std::bad_alloc();
  cut.bytes.assign(bytes, size);
  return cut;
}

}  // namespace tenon::cli
