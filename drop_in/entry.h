// How an entry of ONNX Runtime's table of functions is written. The entry
//
//   OrtStatus* GetTensorSizeInBytes(const OrtValue* value, size_t* size);
//
// is defined by a function that returns its result and throws its errors:
//
//   Define(api.GetTensorSizeInBytes, [](const OrtValue& value) { return value.Tensor().bytes(); });
//
// A pointer that the function takes as a reference or a string_view is first checked for null.

#pragma once

#include <onnxruntime_c_api.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "drop_in/system.h"
#include "tenon/tenon.hpp"

struct OrtStatus {
  OrtErrorCode code;
  std::string message;
};

namespace tenon::drop_in {

const OrtApiBase& ApiBase();
const OrtApi& Api();

// Each of these fills in the entries of one source file.
void DefineAsyncEntries(OrtApi& api);
void DefineBindingEntries(OrtApi& api);
void DefineCustomOpEntries(OrtApi& api);
void DefineDeviceEntries(OrtApi& api);
void DefineEnvironmentEntries(OrtApi& api);
void DefineKernelContextEntries(OrtApi& api);
void DefineKernelInfoEntries(OrtApi& api);
void DefineKeyValueEntries(OrtApi& api);
void DefineMemoryEntries(OrtApi& api);
void DefineMetadataEntries(OrtApi& api);
void DefineRunEntries(OrtApi& api);
void DefineSessionEntries(OrtApi& api);
void DefineSessionOptionEntries(OrtApi& api);
void DefineStringEntries(OrtApi& api);
void DefineTypeInfoEntries(OrtApi& api);
void DefineValueEntries(OrtApi& api);

// Describes the exception that is being handled.
OrtStatus* StatusOfException() noexcept;

// Takes over a status that a custom operator returned, if any, and throws it.
void ThrowIfFailed(OrtStatus* status);

namespace detail {

[[noreturn]] void FailForNull(size_t position);

template <class Wanted, class Given>
Wanted Argument(Given given, size_t position) {
  if constexpr (std::is_reference_v<Wanted> || std::is_same_v<Wanted, std::string_view> ||
                std::is_same_v<Wanted, std::wstring_view>) {
    if (given == nullptr) FailForNull(position);
  }
  if constexpr (std::is_reference_v<Wanted>) {
    return *given;
  } else {
    return given;
  }
}

template <class Body, class Result, class... Wanted, class Arguments, size_t... kPositions>
void Invoke(Result (Body::* /*unused*/)(Wanted...) const, const Arguments& given,
            std::index_sequence<kPositions...> /*unused*/) {
  constexpr size_t kLast = std::tuple_size_v<Arguments> - 1;
  if constexpr (std::is_void_v<Result>) {
    static_assert(sizeof...(Wanted) == kLast + 1);
    Body()(Argument<Wanted>(std::get<kPositions>(given), kPositions)...);
  } else {
    static_assert(sizeof...(Wanted) == kLast);
    if (std::get<kLast>(given) == nullptr) FailForNull(kLast);
    *std::get<kLast>(given) = Body()(Argument<Wanted>(std::get<kPositions>(given), kPositions)...);
  }
}

template <class Body, class Result, class... Wanted>
constexpr auto Positions(Result (Body::* /*unused*/)(Wanted...) const) {
  return std::index_sequence_for<Wanted...>();
}

}  // namespace detail

template <class... Given, class Body>
void Define(OrtStatus* (*&slot)(Given...) noexcept, Body /*unused*/) {
  slot = [](Given... given) noexcept -> OrtStatus* {
    try {
      detail::Invoke(&Body::operator(), std::tuple(given...), detail::Positions(&Body::operator()));
      return nullptr;
    } catch (...) {
      return StatusOfException();
    }
  };
}

// Defines an entry for a setting that changes nothing in Tenon, such as the shape of an arena.
template <class... Given>
void Ignore(OrtStatus* (*&slot)(Given...) noexcept) {
  slot = [](Given...) noexcept -> OrtStatus* { return nullptr; };
}

// The usual Release entry.
template <class Object>
void Delete(Object* object) {
  delete object;
}

// A caller's array, which may be null only if it is empty.
template <class Item>
std::span<Item> Array(Item* items, size_t count) {
  Require(items != nullptr || count == 0, "an array is null");
  return {items, count};
}

// A caller's array of names or other objects, none of which may be null.
template <class Pointer>
std::span<Pointer> Pointers(Pointer* items, size_t count) {
  Require(std::ranges::count(Array(items, count), nullptr) == 0, "an item of an array is null");
  return {items, count};
}

// The protocol of entries that are called twice: `size` always becomes the number of items, and a
// `target` that is not null receives them if `size` said that they fit.
template <class Item>
void CopyIfFits(std::span<const Item> items, Item* target, size_t& size) {
  const size_t room = std::exchange(size, items.size());
  if (target == nullptr) return;
  Require(room >= items.size(), "the buffer holds ", room, " items, but needs ", items.size());
  std::ranges::copy(items, target);
}

// Likewise for a text, with the zero at its end.
inline void CopyIfFits(const std::string& text, char* target, size_t& size) {
  CopyIfFits(std::span(text.c_str(), text.size() + 1), target, size);
}

}  // namespace tenon::drop_in
