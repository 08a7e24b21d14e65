// Short forms of calls to ONNX Runtime's C API.

#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

// The table of the library under test.
const OrtApi& Ort();

// Releases a status, and throws its message.
inline void Ok(OrtStatus* status) {
  if (status == nullptr) return;
  const std::string message = Ort().GetErrorMessage(status);
  Ort().ReleaseStatus(status);
  throw std::runtime_error(message);
}

// Releases a status, and returns its code.
inline OrtErrorCode CodeOf(OrtStatus* status) {
  const OrtErrorCode code = status != nullptr ? Ort().GetErrorCode(status) : ORT_OK;
  Ort().ReleaseStatus(status);
  return code;
}

inline bool Fails(OrtStatus* status) { return CodeOf(status) != ORT_OK; }

// Calls an entry whose last parameter receives the result, and returns that.
template <class... Parameters, class... Arguments>
auto Get(OrtStatus* (*entry)(Parameters...) noexcept, const Arguments&... arguments) {
  using Last = std::tuple_element_t<sizeof...(Parameters) - 1, std::tuple<Parameters...>>;
  std::remove_pointer_t<Last> result = {};
  Ok(entry(arguments..., &result));
  return result;
}

// Owns an object, and converts to its pointer.
template <class Object>
class Own {
 public:
  Own(Object* object, void (*release)(Object*)) : object_(object, release) {}
  operator Object*() const { return object_.get(); }  // NOLINT(google-explicit-constructor)

 private:
  std::shared_ptr<Object> object_;
};

// Calls an entry that first tells the size of its result, and then writes it.
template <class Item, class Entry, class... Arguments>
std::vector<Item> GetSized(Entry entry, const Arguments&... arguments) {
  size_t size = 0;
  Ok(entry(arguments..., nullptr, &size));
  std::vector<Item> items(size);
  size_t too_small = size - 1;
  if (!Fails(entry(arguments..., items.data(), &too_small))) throw std::runtime_error("overflow");
  Ok(entry(arguments..., items.data(), &size));
  return items;
}

template <class Entry, class... Arguments>
std::string GetText(Entry entry, const Arguments&... arguments) {
  return GetSized<char>(entry, arguments...).data();
}

inline std::vector<int64_t> DimsOf(const OrtTensorTypeAndShapeInfo* info) {
  std::vector<int64_t> dims(Get(Ort().GetDimensionsCount, info));
  Ok(Ort().GetDimensions(info, dims.data(), dims.size()));
  return dims;
}

inline std::vector<int64_t> DimsOf(const OrtValue* value) {
  return DimsOf(Own(Get(Ort().GetTensorTypeAndShape, value), Ort().ReleaseTensorTypeAndShapeInfo));
}

template <class Number = float>
std::vector<Number> NumbersOf(const OrtValue* value) {
  const auto* data = static_cast<const Number*>(Get(Ort().GetTensorData, value));
  const size_t count = Get(Ort().GetTensorSizeInBytes, value) / sizeof(Number);
  return {data, data + count};
}

inline std::string TextAt(const OrtValue* value, size_t index) {
  std::string text(Get(Ort().GetStringTensorElementLength, value, index), '?');
  Ok(Ort().GetStringTensorElement(value, text.size(), index, text.data()));
  return text;
}
