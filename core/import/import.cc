#include "core/import/import.h"

#include "core/import/decoder.h"
#include "core/import/diagnose.h"
#include "core/import/graph_reader.h"
#include "core/import/tensor_reader.h"

namespace tenon::core {
namespace {

void ReadDescription(const onnx_ModelProto* proto, Model& model) {
  model.properties = {
      {"producer_name", Text(View(onnx_ModelProto_producer_name(proto)))},
      {"producer_version", Text(View(onnx_ModelProto_producer_version(proto)))},
      {"domain", Text(View(onnx_ModelProto_domain(proto)))},
      {"model_version", std::to_string(onnx_ModelProto_model_version(proto))},
      {"doc_string", Text(View(onnx_ModelProto_doc_string(proto)))},
      {"graph_name", Text(View(onnx_GraphProto_name(onnx_ModelProto_graph(proto))))},
  };
  for (const auto* entry : Repeated(onnx_ModelProto_metadata_props, proto)) {
    model.metadata.emplace_back(View(onnx_StringStringEntryProto_key(entry)),
                                View(onnx_StringStringEntryProto_value(entry)));
  }
}

}  // namespace

void ImportModel(const ModelSource& source, bool allows_newer_opsets, Model& model) {
  Decoder decoder;
  const auto* proto = reinterpret_cast<const onnx_ModelProto*>(
      decoder.Decode(source.bytes, &onnx__ModelProto_msg_init));
  if (proto == nullptr || !onnx_ModelProto_has_graph(proto)) {
    Fail(TENON_INVALID_MODEL, "not a valid ONNX model: ", Diagnose(source.bytes));
  }
  if (Repeated(onnx_ModelProto_opset_import, proto).empty()) {
    Fail(TENON_INVALID_MODEL, "not a valid ONNX model: it imports no opset, and may be truncated");
  }
  const Opsets opsets(Repeated(onnx_ModelProto_opset_import, proto), allows_newer_opsets);
  ReadDescription(proto, model);
  TensorReader tensors(source);
  ReadMainGraph(proto, decoder.node_count(), opsets, tensors, model);
}

Tensor ImportTensor(std::span<const std::byte> bytes, std::string& name) {
  Decoder decoder;
  const auto* proto =
      reinterpret_cast<const onnx_TensorProto*>(decoder.Decode(bytes, &onnx__TensorProto_msg_init));
  Require(proto != nullptr && onnx_TensorProto_has_data_type(proto), "not a valid TensorProto");
  name = View(onnx_TensorProto_name(proto));
  const ModelSource source = {bytes};
  Tensor tensor = TensorReader(source).Read(proto);
  if (tensor.memory() != Memory::kHeap) tensor.CopyToHeap();
  return tensor;
}

}  // namespace tenon::core
