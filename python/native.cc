// The thin native layer under the tenon package. _native.pyi describes it.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "python/values.h"
#include "tenon/tenon.hpp"

namespace tenon::python {
namespace {

using Providers = std::vector<std::pair<std::string, std::map<std::string, std::string>>>;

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
    described.append(nb::make_tuple(String(port.name), static_cast<int>(port.type), shape,
                                    port.has_default, port.kind, port.is_optional,
                                    static_cast<int>(port.key_type)));
  }
  return described;
}

Value Upload(const Session& session, const std::string& name, nb::handle feed) {
  return session.Upload(name, Borrower().Borrow(feed));
}

nb::list Run(const Session& session, const std::vector<std::string>& names, const nb::dict& feeds,
             const std::vector<std::string>& kept, const std::vector<std::string>& donated) {
  Borrower borrower;
  std::vector<Input> inputs;
  for (const auto& [name, feed] : feeds) {
    inputs.push_back({nb::cast<std::string>(name), borrower.Borrow(feed)});
  }
  for (Input& input : inputs) {
    input.donate = std::ranges::count(donated, input.name) != 0;
    if (input.donate) nb::cast<Value&>(feeds[input.name.c_str()]) = Value();
  }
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
                                     : ToPython(std::move(values[i])));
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
      .def_prop_ro("is_on_device", [](const Value& value) { return Live(value).is_on_device(); })
      .def_prop_ro("shape",
                   [](const Value& value) {
                     const Shape shape = Live(value).shape();
                     return std::vector(shape.begin(), shape.end());
                   })
      .def("numpy", [](const Value& value) { return ToPython(Live(value).Download()); });
  nb::class_<Session>(module, "Session")
      .def("upload", Upload)
      .def("inputs", [](const Session& session) { return Describe(session.inputs()); })
      .def("outputs", [](const Session& session) { return Describe(session.outputs()); })
      .def("run", Run);
}

}  // namespace
}  // namespace tenon::python

NB_MODULE(_native, module) { tenon::python::Define(module); }
