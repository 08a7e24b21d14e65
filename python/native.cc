// The extension module tenon._native, a thin binding of the C++ API on which the Python package is
// built. _native.pyi declares its interface.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <bit>
#include <memory>
#include <span>

#include "drop_in/peer.h"
#include "python/interpreter.h"
#include "python/operators.h"
#include "python/values.h"
#include "tenon/tenon.hpp"

namespace tenon::python {
namespace {

using Providers = std::vector<std::pair<std::string, std::map<std::string, std::string>>>;

Providers ProvidersFromEnvironment() {
  Providers providers;
  for (const auto& [name, settings] : drop_in::ProvidersFromEnvironment()) {
    providers.emplace_back(name, settings);
  }
  return providers;
}

// The options of a session, with the Python objects whose memory they refer to.
struct Options {
  Options(int threads, bool optimize, bool fallback, const std::optional<std::string>& cache_folder,
          const std::string& data_folder, const Providers& providers, size_t memory_limit,
          bool allow_newer_opsets, const std::vector<std::string>& disabled_rewrites)
      : own{.threads = threads,
            .data_folder = data_folder,
            .cache_folder = cache_folder,
            .optimize = optimize,
            .fallback = fallback,
            .memory_limit = memory_limit,
            .allow_newer_opsets = allow_newer_opsets,
            .disabled_rewrites = disabled_rewrites,
            .warn =
                [](void* list, const char* message) {
                  static_cast<std::vector<std::string>*>(list)->emplace_back(message);
                },
            .warn_user = &warnings} {
    for (const auto& [name, settings] : providers) own.providers.push_back({name, settings});
  }
  Options(const Options&) = delete;
  Options& operator=(const Options&) = delete;

  void AddShape(const std::string& name, const std::vector<int64_t>& shape) {
    own.shapes[name] = Shape(shape);
  }
  void AddDimension(const std::string& name, int64_t size, bool is_denotation) {
    own.dimensions.push_back({name, size, is_denotation});
  }
  void AddInitializer(nb::handle name, nb::handle value, nb::handle convert, bool may_be_unused) {
    own.initializers.push_back(
        {nb::cast<std::string>(name), borrower.Borrow(name, value, convert), may_be_unused});
  }
  void AddFile(const std::string& name, nb::handle contents) {
    own.files.push_back({name, buffers.emplace_front(contents).bytes()});
  }
  void AddTable(uintptr_t address) {
    own.own_providers.push_back(std::bit_cast<const TenonProviderDef*>(address));
  }

  std::vector<std::string> warnings;
  SessionOptions own;
  Borrower borrower;
  std::forward_list<Buffer> buffers;
};

// The state behind RunOptions.terminate and RunOptions.timeout. One thread may set it while other
// threads are running with it.
struct Stop {
  std::atomic<bool> is_asked = false;
  std::atomic<double> timeout = 0;
};

// The state of one run's callbacks. They are called without the GIL, so it holds no Python objects.
struct Watcher {
  TenonRunOptions Options(bool is_timed) {
    TenonRunOptions options = {.size = sizeof(TenonRunOptions), .user = this};
    if (is_timed) {
      options.on_step = [](void* user, size_t step, int64_t start, int64_t end) {
        std::vector<int64_t>& own = static_cast<Watcher*>(user)->times;
        if (own.size() < 3 * kMostEvents) {
          own.insert(own.end(), {static_cast<int64_t>(step), start, end});
        }
      };
    }
    if (stop != nullptr) options.timeout = stop->timeout;
    options.should_stop = [](void* user) {
      const Watcher& own = *static_cast<Watcher*>(user);
      return (own.stop != nullptr && own.stop->is_asked) || own.unlocked->ShouldStop() ? 1 : 0;
    };
    return options;
  }

  static constexpr size_t kMostEvents = 1'000'000;
  const Stop* stop;
  WithoutGil* unlocked = nullptr;
  std::vector<int64_t> times{};  // Three numbers for each step that ran: its index, start and end.
};

template <class Source>
Session Open(const Source& source, const Options& options, const std::string& name) {
  return WithCause([&] {
    const WithoutGil unlocked;
    Session session(source, options.own);
    drop_in::Announce(session, options.own, name);
    return session;
  });
}

template <class Source>
void CompilePlan(const Source& source, const std::filesystem::path& plan, const Options& options) {
  WithCause([&] {
    const WithoutGil unlocked;
    Compile(source, plan, options.own);
    return true;
  });
}

// `entry` is the address of TenonCommandMain, and `table` that of the provider for it.
int RunCommand(uintptr_t entry, uintptr_t table, const std::vector<nb::bytes>& words) {
  std::vector<const char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](const nb::bytes& word) { return word.c_str(); });
  AnnounceForks();
  const WithoutGil unlocked;
  return std::bit_cast<int (*)(const TenonProviderDef*, int, const char**)>(entry)(
      std::bit_cast<const TenonProviderDef*>(table), static_cast<int>(words.size()), argv.data());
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

nb::dict Describe(const std::map<std::string, std::string>& entries) {
  nb::dict described;
  for (const auto& [key, value] : entries) described[String(key)] = String(value);
  return described;
}

nb::list Steps(const Session& session) {
  nb::list steps;
  for (const TenonStep* step : session.steps()) {
    steps.append(nb::make_tuple(String(step->name), String(step->op), String(step->provider)));
  }
  return steps;
}

nb::list Refusals(const Session& session) {
  nb::list refusals;
  for (const TenonStep* step : session.steps()) {
    for (const auto& [provider, reason] : std::span(step->refusals, step->refusal_count)) {
      refusals.append(nb::make_tuple(String(provider), String(reason)));
    }
  }
  return refusals;
}

Value Upload(const Session& session, nb::handle name, nb::handle input, nb::handle convert) {
  return session.Upload(nb::cast<std::string>(name), Borrower().Borrow(name, input, convert));
}

// Runs a Session or a State.
template <class Runner>
nb::list Run(Runner& runner, const std::vector<std::string>& names, const nb::dict& feeds,
             nb::handle convert, const std::vector<std::string>& kept,
             const std::vector<std::string>& donated, std::optional<nb::dict> targets,
             const Stop* stop, std::optional<nb::list> times) {
  Borrower borrower;
  std::vector<Input> inputs;
  inputs.reserve(feeds.size());
  for (const auto& [name, feed] : feeds) {
    inputs.push_back({nb::cast<std::string>(name), borrower.Borrow(name, feed, convert)});
  }
  for (Input& input : inputs) {
    input.donate = std::ranges::count(donated, input.name) != 0;
    if (input.donate) nb::cast<Value&>(feeds[input.name.c_str()]) = Value();
  }
  const auto is_kept = [&](const std::string& name) { return std::ranges::count(kept, name) != 0; };
  std::vector<Output> wanted;
  wanted.reserve(names.size());
  for (const std::string& name : names) {
    Output& output = wanted.emplace_back(Output{name, {}, is_kept(name)});
    if (!targets) continue;
    const nb::str key(name.c_str());
    if (targets->contains(key)) output.value = borrower.Borrow(key, (*targets)[key], convert);
  }
  Watcher watcher = {stop};
  const TenonRunOptions options = watcher.Options(times.has_value());
  std::vector<Value> values;
  try {
    values = WithCause([&] {
      WithoutGil unlocked;
      watcher.unlocked = &unlocked;
      return runner.Run(std::move(inputs), std::move(wanted), &options);
    });
  } catch (const Error&) {
    if (PyErr_Occurred() != nullptr) throw nb::python_error();  // A signal handler raised it.
    throw;
  }
  if (times) times->extend(nb::cast(watcher.times));
  nb::list results;
  for (size_t i = 0; i < values.size(); ++i) {
    if (targets && targets->contains(names[i].c_str())) {
      results.append(nb::none());
    } else {
      results.append(is_kept(names[i]) ? nb::cast(std::move(values[i]))
                                       : ToPython(std::move(values[i])));
    }
  }
  return results;
}

// An Error becomes the class that tenon.errors has for its kind.
void DefineErrors(nb::module_& module) {
  module.attr("Error") = nb::handle(PyErr_NewException("tenon.Error", PyExc_RuntimeError, nullptr));
  const nb::dict classes;
  module.attr("error_classes") = classes;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* by_kind) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          const nb::int_ kind(static_cast<int>(drop_in::Classify(error)));
          const nb::handle type = PyDict_GetItem(static_cast<PyObject*>(by_kind), kind.ptr());
          const nb::object raised = type(String(error.what()));
          if (const auto* caused = dynamic_cast<const CausedError*>(&error)) {
            PyException_SetCause(raised.ptr(), caused->cause.inc_ref().ptr());
          }
          PyErr_SetObject(type.ptr(), raised.ptr());
        }
      },
      classes.inc_ref().ptr());
}

void Define(nb::module_& module) {
  StopRunsAtExit();
  ImportNumpy();
  nb::set_leak_warnings(false);  // Objects that a daemon thread holds at exit are never freed.
  DefineErrors(module);
  module.attr("version") = TenonVersion();
  module.attr("peer_version") = TENON_PEER_VERSION;
  DefineTable(module);
  nb::class_<Options>(module, "Options", nb::dynamic_attr())
      .def(nb::init<int, bool, bool, const std::optional<std::string>&, const std::string&,
                    const Providers&, size_t, bool, const std::vector<std::string>&>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg())
      .def("trust",
           [](Options& options, bool lends_model, bool trusts_plan) {
             options.own.lend_model = lends_model;
             options.own.trust_plan = trusts_plan;
           })
      .def("warnings",
           [](const Options& options) {
             nb::list messages;
             for (const std::string& message : options.warnings) messages.append(String(message));
             return messages;
           })
      .def("add_shape", &Options::AddShape)
      .def("add_dimension", &Options::AddDimension)
      .def("add_initializer", &Options::AddInitializer)
      .def("add_file", &Options::AddFile)
      .def("add_table", &Options::AddTable);
  nb::class_<Stop>(module, "Stop")
      .def(nb::init())
      .def_prop_rw(
          "is_asked", [](const Stop& stop) { return stop.is_asked.load(); },
          [](Stop& stop, bool value) { stop.is_asked = value; })
      .def_prop_rw(
          "timeout", [](const Stop& stop) { return stop.timeout.load(); },
          [](Stop& stop, double seconds) { stop.timeout = seconds; });
  nb::class_<Texts>(module, "Texts").def_static("of", &Texts::Of);
  module.def("options_of", drop_in::OptionsOfProvider);
  module.def("providers_from_environment", ProvidersFromEnvironment);
  module.def("open_file", [](const std::filesystem::path& path, const Options& options) {
    return Open(path, options, path.string());
  });
  module.def("open_bytes", [](nb::handle model, const Options& options) {
    const Buffer buffer(model);
    return Open(buffer.bytes(), options, Text("a model of ", buffer.bytes().size(), " bytes"));
  });
  module.def("compile_file", CompilePlan<std::filesystem::path>);
  module.def("compile_bytes",
             [](nb::handle model, const std::filesystem::path& plan, const Options& options) {
               CompilePlan(Buffer(model).bytes(), plan, options);
             });
  module.def("run_command", RunCommand);
  module.def("wrap", [](int type, const std::vector<int64_t>& shape, uintptr_t address) {
    return Value::Wrap(static_cast<ElementType>(type), shape, std::bit_cast<void*>(address));
  });
  nb::class_<Value>(module, "DeviceValue")
      .def_prop_ro("is_on_device", [](const Value& value) { return Live(value).is_on_device(); })
      .def_prop_ro("_element",
                   [](const Value& value) { return static_cast<int>(Live(value).type()); })
      .def_prop_ro(
          "_address",
          [](const Value& value) { return std::bit_cast<uintptr_t>(Live(value).view().data()); })
      .def_prop_ro("shape",
                   [](const Value& value) {
                     const Shape shape = Live(value).shape();
                     return std::vector(shape.begin(), shape.end());
                   })
      .def("numpy", [](const Value& value) { return ToPython(Live(value).Download()); });
  nb::class_<Session>(module, "Session", nb::dynamic_attr())
      .def("upload", Upload, nb::arg(), nb::arg().none(), nb::arg())
      .def("inputs", [](const Session& session) { return Describe(session.inputs()); })
      .def("outputs", [](const Session& session) { return Describe(session.outputs()); })
      .def("metadata", [](const Session& session) { return Describe(session.metadata()); })
      .def("properties", [](const Session& session) { return Describe(session.properties()); })
      .def("steps", Steps)
      .def("refusals", Refusals)
      .def("run", Run<const Session>, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg().none(), nb::arg().none());
  nb::class_<State>(module, "State")
      .def(nb::init<const Session&, const std::vector<std::pair<std::string, std::string>>&>())
      .def("run", Run<State>, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg().none(), nb::arg().none());
}

}  // namespace
}  // namespace tenon::python

NB_MODULE(_native, module) { tenon::python::Define(module); }
