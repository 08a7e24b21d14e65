#include "tools/cli/formats/containers.h"

#include <memory>
#include <vector>

#include "containers.upb.h"
#include "tools/cli/common/files.h"
#include "tools/cli/common/inputs.h"

namespace tenon::cli {
namespace {

Value ParseContainer(const std::string& bytes, const Port& port) {
  Require(port.key_type == kUndefined, "maps cannot be read from a file");
  const std::unique_ptr<upb_Arena, void (*)(upb_Arena*)> arena(upb_Arena_New(), upb_Arena_Free);
  const tenon_Container* container = tenon_Container_parse(bytes.data(), bytes.size(), arena.get());
  Require(container != nullptr, "not a valid ",
          port.is_optional ? "OptionalProto" : "SequenceProto");
  size_t count = 0;
  const tenon_Container* const* sequences = tenon_Container_sequences(container, &count);
  const bool holds_sequence = port.is_optional && count > 0;
  const upb_StringView* tensors =
      tenon_Container_tensors(holds_sequence ? sequences[0] : container, &count);
  std::vector<Value> items;
  for (const upb_StringView tensor : std::span(tensors, count)) {
    items.push_back(Value::Parse(std::as_bytes(std::span(tensor.data, tensor.size))));
  }
  if (port.is_optional && !holds_sequence) {
    return items.empty() ? Value::Compose(TENON_KIND_NONE, port.type) : items[0];
  }
  return Value::Compose(TENON_KIND_SEQUENCE, items.empty() ? port.type : items[0].type(), items);
}

}  // namespace

Value ReadValue(const std::filesystem::path& path, const Port& port) {
  if ((port.kind == TENON_KIND_TENSOR && !port.is_optional) || path.extension() == ".npy") {
    return ReadTensor(path);
  }
  const std::string bytes = ReadFile(path);
  try {
    return ParseContainer(bytes, port);
  } catch (const Error& error) {
    Fail(error.code(), Utf8(path), ": ", error.what());
  }
}

}  // namespace tenon::cli
