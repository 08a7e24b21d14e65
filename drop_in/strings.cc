// The elements of string tensors.

#include "drop_in/values.h"

namespace tenon::drop_in {
namespace {

std::string& TextAt(const OrtValue& value, size_t index) {
  Require(index < value.Texts().size(), "the tensor has no string ", index);
  return value.Texts()[index];
}

size_t TotalLength(const OrtValue& value) {
  size_t length = 0;
  for (const std::string& text : value.Texts()) length += text.size();
  return length;
}

}  // namespace

void DefineStringEntries(OrtApi& api) {
  Define(api.FillStringTensor, [](OrtValue& value, const char* const* texts, size_t count) {
    Require(count == value.Texts().size(), "the tensor has ", value.Texts().size(),
            " strings, not ", count);
    std::ranges::copy(Pointers(texts, count), value.Texts().begin());
  });
  Define(api.FillStringTensorElement,
         [](OrtValue& value, std::string_view text, size_t index) { TextAt(value, index) = text; });
  Define(api.GetResizedStringTensorElementBuffer, [](OrtValue& value, size_t index, size_t length) {
    TextAt(value, index).resize(length);
    return TextAt(value, index).data();
  });
  Define(api.GetStringTensorDataLength, [](const OrtValue& value) { return TotalLength(value); });
  Define(api.GetStringTensorContent,
         [](const OrtValue& value, void* buffer, size_t room, size_t* offsets, size_t count) {
           Require(count == value.Texts().size(), "the tensor has ", value.Texts().size(),
                   " strings, not ", count);
           Require(room >= TotalLength(value), "the strings take ", TotalLength(value),
                   " bytes, but the buffer has ", room);
           char* const start = Array(static_cast<char*>(buffer), room).data();
           size_t* offset = Array(offsets, count).data();
           for (char* end = start; const std::string& text : value.Texts()) {
             *offset++ = end - start;
             end = std::ranges::copy(text, end).out;
           }
         });
  Define(api.GetStringTensorElementLength,
         [](const OrtValue& value, size_t index) { return TextAt(value, index).size(); });
  Define(api.GetStringTensorElement,
         [](const OrtValue& value, size_t room, size_t index, void* buffer) {
           char* const target = Array(static_cast<char*>(buffer), room).data();
           const std::string& text = TextAt(value, index);
           Require(room >= text.size(), "the string takes ", text.size(),
                   " bytes, but the buffer has ", room);
           std::ranges::copy(text, target);
         });
}

}  // namespace tenon::drop_in
