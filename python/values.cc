#include "python/values.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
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

// These references are never released, since threads may use them while the interpreter exits.
struct {
  nb::handle array_type;
  nb::handle empty;
  std::array<nb::handle, kComplex128 + 1> dtypes;
} constinit numpy;

nb::object Checked(PyObject* created) {
  if (created == nullptr) throw nb::python_error();
  return nb::steal(created);
}

nb::object EmptyArrayLike(TensorView tensor) {
  const nb::object shape = Checked(PyTuple_New(static_cast<Py_ssize_t>(tensor.rank())));
  for (Py_ssize_t axis = 0; const int64_t dim : tensor.shape()) {
    PyTuple_SetItem(shape.ptr(), axis++, Checked(PyLong_FromLongLong(dim)).release().ptr());
  }
  return numpy.empty(shape, numpy.dtypes[tensor.type()]);
}

// Fills an array of objects in place, since NumPy would inspect each item of a list. Labels, words
// and padding come again and again, so equal strings mostly share one object.
nb::object ToArrayOfStrings(TensorView tensor) {
  const nb::object array = EmptyArrayLike(tensor);
  const Buffer buffer(array);
  auto** items = static_cast<PyObject**>(buffer.view().buf);
  const std::span<const TenonString> texts = tensor.As<TenonString>();
  // For each hash, the last element that had it. The hash reads only the end of a text.
  std::vector<uint32_t> recent(std::bit_ceil(std::min<size_t>(texts.size(), 4096)));
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::string_view text = View(texts[i]);
    uint32_t hash = text.size();
    for (const char byte : text.substr(text.size() - std::min<size_t>(text.size(), 4))) {
      hash = hash * 131 + byte;
    }
    const size_t earlier = std::exchange(recent[hash & (recent.size() - 1)], i);
    PyObject* made = earlier < i && View(texts[earlier]) == text ? Py_NewRef(items[earlier])
                                                                 : String(text).release().ptr();
    Py_XDECREF(std::exchange(items[i], made));
  }
  return array;
}

// Returns the element type of a buffer, or kUndefined unless it is a plain one.
ElementType TypeOfBuffer(const Py_buffer& view) {
  constexpr std::string_view kLetters = "fde?bBhHiIlLqQ";
  constexpr ElementType kTypes[] = {kFloat32, kFloat64, kFloat16, kBool,  kInt8,   kUint8, kInt16,
                                    kUint16,  kInt32,   kUint32,  kInt64, kUint64, kInt64, kUint64};
  if (view.obj == nullptr || std::strlen(view.format) != 1) return kUndefined;
  const size_t index = kLetters.find(view.format[0]);
  const bool is_plain = index != kLetters.npos &&
                        view.itemsize * 8 == static_cast<Py_ssize_t>(Bits(kTypes[index])) &&
                        reinterpret_cast<uintptr_t>(view.buf) % view.itemsize == 0;
  return is_plain ? kTypes[index] : kUndefined;
}

nb::object ToArray(Value value) {
  const TensorView tensor = value.view();
  if (tensor.type() == kString) return ToArrayOfStrings(tensor);
  // Copying a few elements is cheaper than making an object that owns them.
  constexpr size_t kWorthOwning = 4096;
  if (tensor.bytes() < kWorthOwning && NumpyType(tensor.type())) {
    const nb::object array = EmptyArrayLike(tensor);
    std::copy_n(static_cast<const std::byte*>(tensor.data()), tensor.bytes(),
                static_cast<std::byte*>(Buffer(array).view().buf));
    return array;
  }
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

// The dicts share their key objects. A large one starts as a copy of the one before, so that it
// need not grow.
nb::object TableToList(TensorView table) {
  const TensorView labels = table.item(0).item(0);
  std::vector<nb::object> keys(labels.count());
  for (size_t i = 0; i < keys.size(); ++i) {
    keys[i] = labels.type() == kString ? String(View(labels.As<TenonString>()[i]))
                                       : nb::int_(labels.As<int64_t>()[i]);
  }
  constexpr size_t kFitNewDict = 5;
  const nb::object rows = Checked(PyList_New(table.count()));
  nb::object row;
  for (int64_t i = 0; i < table.count(); ++i) {
    row = Checked(i > 0 && keys.size() > kFitNewDict ? PyDict_Copy(row.ptr()) : PyDict_New());
    const auto* value = static_cast<const float*>(table.item(i).item(1).data());
    for (const nb::object& key : keys) {
      const nb::object number = Checked(PyFloat_FromDouble(*value++));
      if (PyDict_SetItem(row.ptr(), key.ptr(), number.ptr()) != 0) throw nb::python_error();
    }
    PyList_SetItem(rows.ptr(), i, row.inc_ref().ptr());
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

void ImportNumpy() {
  const nb::module_ module = nb::module_::import_("numpy");
  numpy.array_type = nb::object(module.attr("ndarray")).release();
  numpy.empty = nb::object(module.attr("empty")).release();
  for (size_t number = 1; number < numpy.dtypes.size(); ++number) {
    const auto type = static_cast<ElementType>(number);
    numpy.dtypes[number] =
        module.attr("dtype")(type == kString ? "object" : Text(type).c_str()).release();
  }
}

nb::object String(std::string_view text) {
  return Checked(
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

Value Borrower::Borrow(nb::handle name, nb::handle input, nb::handle convert) {
  if (input.type().is(numpy.array_type)) {
    const Py_buffer& view = buffers_.emplace_front(input, std::nothrow).view();
    if (const ElementType type = TypeOfBuffer(view); type != kUndefined) {
      return Value::Wrap(type, {view.shape, static_cast<size_t>(view.ndim)}, view.buf);
    }
  }
  if (nb::isinstance<Value>(input)) return BorrowFeed(input);
  return BorrowFeed(feeds_.emplace_front(CallPython(convert, nb::make_tuple(name, input))));
}

Value Borrower::BorrowFeed(nb::handle feed) {
  if (nb::isinstance<Value>(feed)) return Live(nb::cast<const Value&>(feed));
  const auto kind = nb::cast<int32_t>(feed[0]);
  const auto type = static_cast<ElementType>(nb::cast<int>(feed[1]));
  const nb::object data = feed[3];
  if (kind != TENON_KIND_TENSOR) {
    std::vector<Value> items;
    for (const nb::handle item : data) items.push_back(BorrowFeed(item));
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
