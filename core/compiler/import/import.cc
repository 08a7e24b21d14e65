#include "core/compiler/import/import.h"

#include <algorithm>
#include <string>

#include "core/compiler/import/decoder.h"
#include "core/compiler/import/graph_reader.h"
#include "core/compiler/import/tensor_reader.h"

namespace tenon::core {
namespace {

// The start of a text, without a byte-order mark, white space, and the zero bytes of UTF-16.
std::string Squeeze(std::string_view text) {
  std::string letters(text.substr(0, 4096));
  std::erase_if(letters, [](unsigned char letter) { return letter <= ' ' || letter > '~'; });
  return letters;
}

// Says what a file is that failed to decode, if it is one of the things that get mistaken for a
// model.
std::string_view Diagnose(std::span<const std::byte> bytes) {
  const std::string_view file(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (file.empty()) return "it is empty";
  if (file.starts_with("PK\3\4")) return "it is a zip archive, such as a PyTorch checkpoint";
  if (file.starts_with("\x1f\x8b")) return "it is compressed with gzip; unpack it first";
  // A FlatBuffer names its format after four bytes.
  const std::string_view format = file.substr(std::min<size_t>(4, file.size()), 4);
  if (format == "ORTM") {
    return "it is in ONNX Runtime's own .ort format; use the .onnx file that it was made from";
  }
  if (format == "TFL3") return "it is a TensorFlow Lite model";
  // A model starts with its first field, the IR version.
  if (file.starts_with('\x08')) return "it is truncated or damaged";

  const std::string text = Squeeze(file);
  const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  if (text.starts_with("versionhttps://git-lfs")) {
    return "it is a Git LFS pointer; fetch the model itself with `git lfs pull`";
  }
  if (text.starts_with("<?xml") && !has("<html")) return "it is XML";
  // ONNX's own syntax starts with "<" too. It may leave the header out, but not the "=>".
  const bool is_web_page = text.starts_with("<!") || text.starts_with("<html");
  if (!is_web_page && (has("ir_version") || has("irVersion") || has(")=>("))) {
    return "it is in ONNX's text form; convert it to the binary one with onnx.load and onnx.save";
  }
  if (text.starts_with('<')) return "it is an HTML web page; download the raw file instead";
  return "it is in some other format";
}

void ReadDescription(const onnx_ModelProto* proto, Model& model) {
  model.properties = {
      {"producer_name", Text(View(onnx_ModelProto_producer_name(proto)))},
      {"producer_version", Text(View(onnx_ModelProto_producer_version(proto)))},
      {"domain", Text(View(onnx_ModelProto_domain(proto)))},
      {"model_version", std::to_string(onnx_ModelProto_model_version(proto))},
      {"doc_string", Text(View(onnx_ModelProto_doc_string(proto)))},
      {"graph_name", Text(View(onnx_GraphProto_name(onnx_ModelProto_graph(proto))))},
      {"graph_doc_string", Text(View(onnx_GraphProto_doc_string(onnx_ModelProto_graph(proto))))},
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
    Fail(TENON_INVALID_MODEL, TENON_NOT_A_MODEL ": ", Diagnose(source.bytes));
  }
  if (Repeated(onnx_ModelProto_opset_import, proto).empty()) {
    Fail(TENON_INVALID_MODEL, TENON_NOT_A_MODEL ": it imports no opset, and may be truncated");
  }
  const Opsets opsets(Repeated(onnx_ModelProto_opset_import, proto), allows_newer_opsets);
  ReadDescription(proto, model);
  TensorReader tensors(source);
  ReadMainGraph(proto, decoder.node_count(), opsets, tensors, model);
  tensors.RequireReplacementsUsed();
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
