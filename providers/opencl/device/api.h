// A thin layer over OpenCL 1.2: smart pointers for its objects, and exceptions for its errors.

#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

namespace tenon::opencl {

// Throws unless the status is CL_SUCCESS. The message starts with "cannot " and then `doing`.
void Check(cl_int status, std::string_view doing);

template <auto kRelease>
struct Releaser {
  void operator()(auto* object) const { kRelease(object); }
};
template <class Handle, auto kRelease>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<kRelease>>;

using Event = Owner<cl_event, clReleaseEvent>;

// Calls a clCreate function, whose last parameter receives the status, and throws if it fails.
template <class Create, class... Arguments>
auto CreateChecked(std::string_view doing, Create create, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const auto handle = create(arguments..., &status);
  Check(status, doing);
  return handle;
}

// Info and InfoText call a clGet...Info function, and return its value or its string. `arguments`
// are those that come before the size.
template <class T, class Get, class... Arguments>
T Info(Get get, Arguments... arguments) {
  T value = {};
  Check(get(arguments..., sizeof(T), &value, nullptr), "ask the driver");
  return value;
}
template <class Get, class... Arguments>
std::string InfoText(Get get, Arguments... arguments) {
  size_t size = 0;
  Check(get(arguments..., 0, nullptr, &size), "ask the driver");
  std::string text(size, '\0');
  Check(get(arguments..., size, text.data(), nullptr), "ask the driver");
  text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text;
}

}  // namespace tenon::opencl
