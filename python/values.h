// Between Python objects and values.

#pragma once

#include <nanobind/nanobind.h>
#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::python {

namespace nb = nanobind;

// Names and strings in a model need not be valid UTF-8.
nb::object String(std::string_view text);

inline Value Live(const Value& value) {
  Require(static_cast<bool>(value), "this DeviceValue was donated to a run");
  return value;
}

// Keeps a contiguous object's memory in place.
class Buffer {
 public:
  explicit Buffer(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(view_.buf), static_cast<size_t>(view_.len)};
  }

 private:
  Py_buffer view_ = {};
};

// Makes values that refer to Python's memory, and keeps that in place while it lives.
class Borrower {
 public:
  // A feed is described in _native.pyi.
  Value Borrow(nb::handle feed);

 private:
  std::deque<Buffer> buffers_;
  std::deque<std::vector<TenonString>> strings_;
};

// An array, a list, a dict or None. An array of numbers owns the value, so nothing is copied.
nb::object ToPython(Value value);

}  // namespace tenon::python
