#include "python/values.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>
#include <optional>
#include <utility>

#include "python/interpreter.h"

namespace tenon::python {
namespace {

// Returns nullopt for a type that NumPy itself lacks, such as bfloat16.
std::optional<nb::dlpack::dtype> NumpyType(ElementType type) {
  using Code = nb::dlpack::dtype_code;
  constexpr std::pair<Code, TypeSet> kFamilies[] = {
      {Code::Float, {kFloat16, kFloat32, kFloat64}},
      {Code::Int, {kInt8, kInt16, kInt32, kInt64}},
      {Code::UInt, {kUint8, kUint16, kUint32, kUint64}},
      {Code::Bool, {kBool}},
      {Code::Complex, {kComplex64, kComplex128}},
  };
  for (const auto& [code, types] : kFamilies) {
    if (types.contains(type)) {
      return nb::dlpack::dtype{static_cast<uint8_t>(code), static_cast<uint8_t>(Bits(type)), 1};
    }
  }
  return {};
}

// Fills an array of objects in place, since NumPy would inspect each item of a list.
nb::object ToArrayOfStrings(TensorView tensor) {
  const nb::object array = nb::module_::import_("numpy").attr("empty")(
      std::vector(tensor.shape().begin(), tensor.shape().end()), "O");
  const Buffer buffer(array);
  auto** item = reinterpret_cast<PyObject**>(const_cast<std::byte*>(buffer.bytes().data()));
  for (const TenonString text : tensor.As<TenonString>()) {
    Py_XDECREF(std::exchange(*item++, String(View(text)).release().ptr()));
  }
  return array;
}

nb::object ToArray(Value value) {
  const TensorView tensor = value.view();
  if (tensor.type() == kString) return ToArrayOfStrings(tensor);
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::capsule owner(value.release(), [](void* own) noexcept {
    TenonValueRelease(static_cast<TenonValue*>(own));
  });
  if (const std::optional<nb::dlpack::dtype> type = NumpyType(tensor.type())) {
    return nb::ndarray<nb::numpy>(tensor.data(), shape.size(), shape.data(), owner, nullptr, *type)
        .cast(nb::rv_policy::reference);
  }
  const nb::object flat = nb::ndarray<nb::numpy, uint8_t>(tensor.data(), {tensor.bytes()}, owner)
                              .cast(nb::rv_policy::reference);
  const nb::object from_flat = nb::module_::import_("tenon._elements").attr("from_flat");
  return CallPython(from_flat, nb::make_tuple(flat, static_cast<int>(tensor.type()), shape));
}

// Returns the keys or the values of a map, as Python's own numbers or strings.
nb::list ToList(const Value& map, size_t item) {
  return nb::list(ToArray(map.Items()[item]).attr("tolist")());
}

nb::object ToDict(const Value& map) {
  const nb::list keys = ToList(map, 0);
  const nb::list values = ToList(map, 1);
  nb::dict result;
  for (size_t i = 0; i < keys.size(); ++i) result[keys[i]] = values[i];
  return result;
}

// Whether a sequence is like ZipMap's result: maps to float32 that all share their keys.
bool IsTable(TensorView sequence) {
  for (int64_t i = 0; i < sequence.count(); ++i) {
    const TensorView map = sequence.item(i);
    if (map.kind() != TENON_KIND_MAP || map.item(1).type() != kFloat32 ||
        map.item(0).get() != sequence.item(0).item(0).get()) {
      return false;
    }
  }
  return sequence.count() > 0 && TypeSet{kInt64, kString}.contains(sequence.item(0).item(0).type());
}

nb::object Checked(PyObject* created) {
  if (created == nullptr) throw nb::python_error();
  return nb::steal(created);
}

// The dicts share their key objects. Each is a copy of the one before, so it never has to grow.
nb::object TableToList(TensorView table) {
  const TensorView labels = table.item(0).item(0);
  std::vector<nb::object> keys(labels.count());
  for (size_t i = 0; i < keys.size(); ++i) {
    keys[i] = labels.type() == kString ? String(View(labels.As<TenonString>()[i]))
                                       : nb::int_(labels.As<int64_t>()[i]);
  }
  nb::list rows;
  nb::object row;
  for (int64_t i = 0; i < table.count(); ++i) {
    row = Checked(row.is_valid() ? PyDict_Copy(row.ptr()) : PyDict_New());
    const auto* value = static_cast<const float*>(table.item(i).item(1).data());
    for (const nb::object& key : keys) {
      const nb::object number = Checked(PyFloat_FromDouble(*value++));
      if (PyDict_SetItem(row.ptr(), key.ptr(), number.ptr()) != 0) throw nb::python_error();
    }
    rows.append(row);
  }
  return rows;
}

// The result points into a str or a bytes object. It is nullopt for any other object.
std::optional<TenonString> TextOf(nb::handle item) {
  Py_ssize_t length = 0;
  char* bytes = nullptr;
  if (PyUnicode_CheckExact(item.ptr()) || PyUnicode_Check(item.ptr())) {
    const char* text = PyUnicode_AsUTF8AndSize(item.ptr(), &length);
    if (text == nullptr) throw nb::python_error();
    return TenonString{text, static_cast<size_t>(length)};
  }
  if (!PyBytes_Check(item.ptr())) return std::nullopt;
  PyBytes_AsStringAndSize(item.ptr(), &bytes, &length);
  return TenonString{bytes, static_cast<size_t>(length)};
}

}  // namespace

nb::object String(std::string_view text) {
  return nb::steal(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

std::optional<Texts> Texts::Of(const nb::list& items) {
  Texts texts = {items, std::vector<TenonString>(items.size())};
  for (size_t i = 0; i < texts.elements.size(); ++i) {
    const std::optional<TenonString> text =
        TextOf(PyList_GetItem(items.ptr(), static_cast<Py_ssize_t>(i)));
    if (!text) return std::nullopt;
    texts.elements[i] = *text;
  }
  return texts;
}

Value Borrower::Borrow(nb::handle feed) {
  if (nb::isinstance<Value>(feed)) return Live(nb::cast<const Value&>(feed));
  const auto kind = nb::cast<int32_t>(feed[0]);
  const auto type = static_cast<ElementType>(nb::cast<int>(feed[1]));
  const nb::object data = feed[3];
  if (kind != TENON_KIND_TENSOR) {
    std::vector<Value> items;
    for (const nb::handle item : data) items.push_back(Borrow(item));
    return Value::Compose(kind, type, items);
  }
  Dims shape;
  for (const nb::handle dim : feed[2]) shape.push_back(nb::cast<int64_t>(dim));
  if (type == kString) return Value::Wrap(nb::cast<Texts&>(data).elements, shape);
  const std::span<const std::byte> bytes = buffers_.emplace_front(data).bytes();
  Value value = Value::Wrap(type, shape, bytes.data());
  Require(value.view().bytes() == bytes.size(), "the array does not hold ", type, " ", shape);
  return value;
}

nb::object ToPython(Value value) {
  if (value.kind() == TENON_KIND_TENSOR) return ToArray(std::move(value));
  if (value.kind() == TENON_KIND_NONE) return nb::none();
  if (value.kind() == TENON_KIND_MAP) return ToDict(value);
  if (IsTable(value.view())) return TableToList(value.view());
  nb::list items;
  for (Value& item : value.Items()) items.append(ToPython(std::move(item)));
  return items;
}

}  // namespace tenon::python
