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

nb::object ToArray(Value value) {
  const TensorView tensor = value.view();
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const auto finish = [&](const nb::object& flat) {
    const nb::object from_flat = nb::module_::import_("tenon._elements").attr("from_flat");
    return CallPython(from_flat, nb::make_tuple(flat, static_cast<int>(tensor.type()), shape));
  };
  if (tensor.type() == kString) {
    nb::list strings;
    for (const TenonString text : tensor.As<TenonString>()) strings.append(String(View(text)));
    return finish(strings);
  }
  const nb::capsule owner(value.release(), [](void* own) noexcept {
    TenonValueRelease(static_cast<TenonValue*>(own));
  });
  if (const std::optional<nb::dlpack::dtype> type = NumpyType(tensor.type())) {
    return nb::ndarray<nb::numpy>(tensor.data(), shape.size(), shape.data(), owner, nullptr, *type)
        .cast(nb::rv_policy::reference);
  }
  return finish(nb::ndarray<nb::numpy, uint8_t>(tensor.data(), {tensor.bytes()}, owner)
                    .cast(nb::rv_policy::reference));
}

}  // namespace

nb::object String(std::string_view text) {
  return nb::steal(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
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
  if (type == kString) {
    std::vector<TenonString>& strings = strings_.emplace_back();
    for (const nb::handle item : data) {
      const auto text = nb::cast<nb::bytes>(item);
      strings.push_back({text.c_str(), text.size()});
    }
    return Value::Wrap(strings, shape);
  }
  const std::span<const std::byte> bytes = buffers_.emplace_back(data).bytes();
  Value value = Value::Wrap(type, shape, bytes.data());
  Require(value.view().bytes() == bytes.size(), "the array does not hold ", type, " ", shape);
  return value;
}

nb::object ToPython(Value value) {
  if (value.kind() == TENON_KIND_TENSOR) return ToArray(std::move(value));
  if (value.kind() == TENON_KIND_NONE) return nb::none();
  nb::list items;
  for (Value& item : value.Items()) items.append(ToPython(std::move(item)));
  if (value.kind() == TENON_KIND_SEQUENCE) return items;
  const nb::object keys = items[0].attr("tolist")();
  const nb::object values = items[1].attr("tolist")();
  nb::dict map;
  for (size_t i = 0; i < nb::len(keys); ++i) map[keys[i]] = values[i];
  return map;
}

}  // namespace tenon::python
