// Conversions between Python objects and Tenon's values.

#pragma once

#include <nanobind/nanobind.h>
#include <forward_list>
#include <new>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::python {

namespace nb = nanobind;

// Looks up the parts of NumPy that the functions below use. The module calls this when it loads.
void ImportNumpy();

// Returns a Python str. Names and strings in a model need not be valid UTF-8, so invalid bytes
// become backslash escapes.
nb::object String(std::string_view text);

// Returns the value of a DeviceValue, or throws if an earlier run has consumed it.
inline Value Live(const Value& value) {
  Require(static_cast<bool>(value), "this DeviceValue was donated to a run");
  return value;
}

// Holds a C-contiguous Python object's buffer, which keeps its memory from moving or being freed.
class Buffer {
 public:
  explicit Buffer(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
  }
  // Also asks for the format of the elements. If the object refuses, view().obj is null.
  Buffer(nb::handle object, std::nothrow_t) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
      PyErr_Clear();
    }
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  const Py_buffer& view() const { return view_; }
  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(view_.buf), static_cast<size_t>(view_.len)};
  }

 private:
  Py_buffer view_ = {};
};

// The elements of a string tensor, which point into Python's own objects.
struct Texts {
  // Returns nullopt unless every item is a str or bytes. Nothing may change the list afterwards.
  static std::optional<Texts> Of(const nb::list& items);

  nb::list owners;
  std::vector<TenonString> elements;
};

// Wraps Python's memory in values without copying it. The values are valid while the Borrower
// exists.
class Borrower {
 public:
  // Takes any input of a run. A contiguous array of NumPy's own numbers is used as it is. For all
  // else, `convert(name, input)` must return a _Feed, which _native.pyi describes.
  Value Borrow(nb::handle name, nb::handle input, nb::handle convert);
  // Takes a _Feed, which the caller keeps alive.
  Value BorrowFeed(nb::handle feed);

 private:
  std::forward_list<nb::object> feeds_;
  std::forward_list<Buffer> buffers_;
};

// Converts a tensor to an array, a sequence to a list, a map to a dict and an empty optional to
// None. A large numeric array takes ownership of the value, so its elements are not copied.
nb::object ToPython(Value value);

}  // namespace tenon::python
