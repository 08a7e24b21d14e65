// The thin native layer under the tenon package. _native.pyi describes it.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <deque>
#include <memory>

#include "tenon/tenon.hpp"

namespace tenon::python {
namespace {

namespace nb = nanobind;

using Providers = std::vector<std::pair<std::string, std::map<std::string, std::string>>>;

// Names in a model need not be valid UTF-8.
nb::object String(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), text.size(), "backslashreplace"));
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

  Value AsValue(ElementType type) const {
    Dims shape;
    for (const Py_ssize_t dim : std::span(view_.shape, view_.ndim)) shape.push_back(dim);
    Require(Bits(type) == 8 * static_cast<size_t>(view_.itemsize), "the array does not hold ",
            type);
    return Value::Wrap(type, shape, view_.buf);
  }

 private:
  Py_buffer view_ = {};
};

nb::dlpack::dtype NumpyType(ElementType type) {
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
      return {static_cast<uint8_t>(code), static_cast<uint8_t>(Bits(type)), 1};
    }
  }
  Fail(TENON_UNSUPPORTED, "NumPy has no type for an output of ", type);
}

// The array owns the value, so nothing is copied.
nb::object ToArray(Value value) {
  const TensorView tensor = value.view();
  const nb::dlpack::dtype type = NumpyType(tensor.type());
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::capsule owner(value.release(), [](void* own) noexcept {
    TenonValueRelease(static_cast<TenonValue*>(own));
  });
  return nb::ndarray<nb::numpy>(tensor.data(), shape.size(), shape.data(), owner, nullptr, type)
      .cast(nb::rv_policy::reference);
}

SessionOptions MakeOptions(int threads, bool optimize, bool fallback,
                           const std::optional<std::string>& cache_folder,
                           const Providers& providers) {
  SessionOptions options = {
      .threads = threads, .cache_folder = cache_folder, .optimize = optimize, .fallback = fallback};
  for (const auto& [name, settings] : providers) options.providers.push_back({name, settings});
  return options;
}

template <class Source>
Session Open(const Source& source, const SessionOptions& options) {
  const nb::gil_scoped_release unlocked;
  return Session(source, options);
}

nb::list Describe(const std::vector<Port>& ports) {
  nb::list described;
  for (const Port& port : ports) {
    nb::list shape;
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      const int64_t dim = port.shape[axis];
      const std::string& name = port.dim_names[axis];
      shape.append(dim >= 0 ? nb::int_(dim) : name.empty() ? nb::none() : String(name));
    }
    described.append(
        nb::make_tuple(String(port.name), static_cast<int>(port.type), shape, port.has_default));
  }
  return described;
}

Input ToInput(nb::handle feed, std::deque<Buffer>& buffers) {
  const auto type = static_cast<ElementType>(nb::cast<int>(feed[1]));
  return {nb::cast<std::string>(feed[0]), nb::isinstance<Value>(feed[2])
                                              ? nb::cast<Value>(feed[2])
                                              : buffers.emplace_back(feed[2]).AsValue(type)};
}

Value Upload(const Session& session, nb::handle feed) {
  std::deque<Buffer> buffers;
  const Input input = ToInput(feed, buffers);
  return session.Upload(input.name, input.value);
}

nb::list Run(const Session& session, const std::vector<std::string>& names, const nb::list& feeds,
             const std::vector<std::string>& kept) {
  std::deque<Buffer> buffers;
  std::vector<Input> inputs;
  for (const nb::handle feed : feeds) inputs.push_back(ToInput(feed, buffers));
  const auto is_kept = [&](const std::string& name) { return std::ranges::count(kept, name) != 0; };
  std::vector<Output> wanted;
  wanted.reserve(names.size());
  for (const std::string& name : names) wanted.push_back({name, {}, is_kept(name)});
  std::vector<Value> values;
  {
    const nb::gil_scoped_release unlocked;
    values = session.Run(std::move(inputs), std::move(wanted));
  }
  nb::list results;
  for (size_t i = 0; i < values.size(); ++i) {
    results.append(is_kept(names[i]) ? nb::cast(std::move(values[i]))
                                     : ToArray(std::move(values[i])));
  }
  return results;
}

void Define(nb::module_& module) {
  PyObject* error_type = PyErr_NewException("tenon.Error", PyExc_RuntimeError, nullptr);
  module.attr("Error") = nb::handle(error_type);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          PyErr_SetObject(static_cast<PyObject*>(type), String(error.what()).ptr());
        }
      },
      error_type);

  module.attr("version") = TenonVersion();
  nb::class_<SessionOptions>(module, "Options")
      .def(nb::new_(&MakeOptions), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("open_file", Open<std::filesystem::path>);
  module.def("open_bytes", [](nb::handle model, const SessionOptions& options) {
    return Open(Buffer(model).bytes(), options);
  });
  nb::class_<Value>(module, "DeviceValue")
      .def_prop_ro("is_on_device", &Value::is_on_device)
      .def_prop_ro("shape",
                   [](const Value& value) {
                     return std::vector(value.shape().begin(), value.shape().end());
                   })
      .def("numpy", [](const Value& value) { return ToArray(value.Download()); });
  nb::class_<Session>(module, "Session")
      .def("upload", Upload)
      .def("inputs", [](const Session& session) { return Describe(session.inputs()); })
      .def("outputs", [](const Session& session) { return Describe(session.outputs()); })
      .def("run", Run);
}

}  // namespace
}  // namespace tenon::python

NB_MODULE(_native, module) { tenon::python::Define(module); }
