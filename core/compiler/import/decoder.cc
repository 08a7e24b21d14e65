#include "core/compiler/import/decoder.h"

#include <new>

#include "core/compiler/import/limits.h"
#include "core/compiler/import/wire.h"

// upb's decoder calls this function of the library utf8_range for the strings of proto3 messages.
// ONNX's schema is proto2, so the call never happens. Defining the function here is plain C
// linkage, and spares libtenon a shared library. NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int utf8_range_IsValid(const char* /*data*/, size_t /*length*/) { return 1; }

namespace tenon::core {

// An empty message takes two bytes in a file and a hundred in memory, so the limits are checked
// before anything is decoded.
bool Decoder::Survey(std::string_view bytes, const upb_MiniTable* layout, int depth) {
  if (depth > kMaxMessageDepth) FailForNesting();
  if (layout == &onnx__NodeProto_msg_init) RequireFewNodes(++node_count_);
  ++message_count_;
  while (!bytes.empty()) {
    const std::optional<WireField> field = TakeField(bytes);
    if (!field) return false;
    if (field->type != WireType::kDelimited) continue;
    const upb_MiniTable* inner = LayoutOfField(layout, field->number);
    if (inner != nullptr && !Survey(field->payload, inner, depth + 1)) return false;
  }
  return true;
}

const upb_Message* Decoder::Decode(std::span<const std::byte> bytes, const upb_MiniTable* layout) {
  constexpr size_t kBytesOfMessage = 256;
  if (bytes.size() > INT32_MAX) {
    Fail(TENON_INVALID_MODEL, "this is past protobuf's limit of 2 GB; larger models keep their ",
         "weights as external data");
  }
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (!Survey(text, layout, 0)) return nullptr;
  charge_.Add(message_count_ * kBytesOfMessage);
  upb_Message* message = arena_ ? upb_Message_New(layout, arena_.get()) : nullptr;
  if (message == nullptr) throw std::bad_alloc();
  const auto options = static_cast<int>(kUpb_DecodeOption_AliasString |
                                        upb_DecodeOptions_MaxDepth(kMaxMessageDepth));
  const upb_DecodeStatus status =
      upb_Decode(text.data(), text.size(), message, layout, nullptr, options, arena_.get());
  if (status == kUpb_DecodeStatus_OutOfMemory) throw std::bad_alloc();
  return status == kUpb_DecodeStatus_Ok ? message : nullptr;
}

}  // namespace tenon::core
