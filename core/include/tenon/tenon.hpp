// The session API in C++. Header-only, over tenon.h, which has the contracts. Failures are thrown
// as tenon::Error.

#ifndef TENON_TENON_HPP_
#define TENON_TENON_HPP_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/paths.hpp"
#include "tenon/tenon.h"
#include "tenon/types.hpp"

namespace tenon {
namespace detail {

inline void ThrowIfFailed(TenonError* failure) {
  const std::unique_ptr<TenonError, void (*)(TenonError*)> error(failure, TenonErrorRelease);
  if (error) throw Error(TenonErrorCode(failure), TenonErrorMessage(failure));
}

template <class Item, class Function>
auto Convert(const std::vector<Item>& items, Function convert) {
  std::vector<decltype(convert(items[0]))> converted(items.size());
  std::ranges::transform(items, converted.begin(), convert);
  return converted;
}

}  // namespace detail

// A tensor or a container. Copies share the data.
class Value {
 public:
  Value() = default;
  explicit Value(TenonValue* adopted) : value_(adopted) {}
  Value(const Value& other) : value_(other.value_) { TenonValueRetain(value_); }
  Value(Value&& other) noexcept : value_(other.release()) {}
  Value& operator=(Value other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Value() { TenonValueRelease(value_); }

  // Refers to the caller's memory. A run writes there only if it is an output or is donated.
  static Value Wrap(ElementType type, Shape shape, const void* data) {
    Value result;
    detail::ThrowIfFailed(TenonValueWrap(type, std::ssize(shape), shape.data(),
                                         const_cast<void*>(data), &result.value_));
    return result;
  }
  template <std::ranges::contiguous_range Elements>
  static Value Wrap(Elements& elements, const Dims& shape) {
    Value result = Wrap(kTypeOf<std::ranges::range_value_t<Elements>>, shape, std::data(elements));
    Require(result.view().count() == std::ssize(elements), "the shape ", shape, " does not hold ",
            std::size(elements), " elements");
    return result;
  }
  static Value Allocate(ElementType type, const Dims& shape) {
    Value result;
    detail::ThrowIfFailed(
        TenonValueAllocate(type, std::ssize(shape), shape.data(), &result.value_));
    return result;
  }
  static Value Parse(std::span<const std::byte> tensor_proto) {
    Value result;
    detail::ThrowIfFailed(
        TenonValueParse(tensor_proto.data(), tensor_proto.size(), &result.value_));
    return result;
  }

  static Value Compose(int32_t kind, ElementType type, std::span<const Value> items = {}) {
    std::vector<TenonValue*> plain(items.size());
    std::ranges::transform(items, plain.begin(), &Value::get);
    Value result;
    detail::ThrowIfFailed(
        TenonValueCompose(kind, type, plain.data(), plain.size(), &result.value_));
    return result;
  }

  explicit operator bool() const { return value_ != nullptr; }
  TenonValue* get() const { return value_; }
  TenonValue* release() { return std::exchange(value_, nullptr); }

  TensorView view() const { return TensorView(TenonValueTensor(value_)); }
  ElementType type() const { return view().type(); }
  Shape shape() const { return view().shape(); }
  bool is_on_device() const { return (view().get()->flags & TENON_ON_DEVICE) != 0; }
  template <class T>
  std::span<T> As() const {
    Require(!is_on_device(), "the value is on a device, so it needs Download first");
    return view().As<T>();
  }

  int32_t kind() const { return view().kind(); }
  // Of a container.
  std::vector<Value> Items() const {
    std::vector<Value> items(view().count());
    for (size_t i = 0; i < items.size(); ++i) {
      detail::ThrowIfFailed(TenonValueItem(value_, i, &items[i].value_));
    }
    return items;
  }
  Value Download() const {
    Value result;
    detail::ThrowIfFailed(TenonValueDownload(value_, &result.value_));
    return result;
  }

 private:
  TenonValue* value_ = nullptr;
};

// By default, the process's own runtime.
class Runtime {
 public:
  static Runtime Create(const TenonRuntimeOptions& options = {
                            .size = sizeof(TenonRuntimeOptions)}) {
    TenonRuntime* created = nullptr;
    detail::ThrowIfFailed(TenonRuntimeCreate(&options, &created));
    Runtime runtime;
    runtime.runtime_.reset(created, TenonRuntimeRelease);
    return runtime;
  }

  // Sessions can then choose it by its name. The table must outlive the runtime.
  void AddProvider(const TenonProviderDef& provider) const {
    detail::ThrowIfFailed(TenonRuntimeAddProvider(get(), &provider));
  }
  void AddProvider(const TenonProviderDef&&) const = delete;

  TenonRuntime* get() const { return runtime_.get(); }

 private:
  std::shared_ptr<TenonRuntime> runtime_;
};

struct ProviderChoice {
  // Reads NAME or NAME:KEY=VALUE,KEY=VALUE, as in "cpu:math=int16".
  static ProviderChoice Parse(std::string_view text) {
    size_t colon = text.rfind(':', text.find('='));
    if (colon == 1 && text.find_first_of("/\\") == 2) {
      colon = text.npos;  // A drive, as in C:/x.dll.
    }
    ProviderChoice choice = {std::string(text.substr(0, colon))};
    for (size_t end = colon; end != text.npos && end + 1 < text.size();) {
      const size_t start = end + 1;
      end = text.find(',', start);
      const std::string_view option = text.substr(start, end - start);
      const size_t equals = option.find('=');
      Require(equals != option.npos, "expected KEY=VALUE, not \"", option, "\"");
      choice.options[std::string(option.substr(0, equals))] = option.substr(equals + 1);
    }
    return choice;
  }

  std::string name;
  std::map<std::string, std::string> options{};
};

struct Dimension {
  std::string name;
  int64_t size;
  bool is_denotation = false;
};

struct Initializer {
  std::string name;
  Value value;
  bool may_be_unused = false;
};

struct File {
  std::string name;
  std::span<const std::byte> bytes;
};

struct SessionOptions {
  Runtime runtime{};
  int threads = 0;
  std::vector<ProviderChoice> providers{};
  std::map<std::string, Dims> shapes{};
  std::filesystem::path data_folder{};
  std::optional<std::filesystem::path> cache_folder{};  // Empty for none.
  bool optimize = true;
  bool fallback = true;
  bool lend_model = false;
  std::vector<std::string> extra_outputs{};
  size_t memory_limit = 0;
  bool allow_newer_opsets = false;
  std::vector<std::string> disabled_rewrites{};
  std::vector<Dimension> dimensions{};
  std::vector<Initializer> initializers{};
  std::vector<File> files{};
  std::vector<const TenonProviderDef*> own_providers{};
  bool trust_plan = false;
  void (*warn)(void* user, const char* message) = nullptr;
  void* warn_user = nullptr;
};

struct Port {
  std::string name;
  ElementType type;
  bool has_rank;
  Dims shape;  // -1 where a dimension is free.
  std::vector<std::string> dim_names;
  bool has_default;
  int32_t kind;
  bool is_optional;
  ElementType key_type;
};

struct Input {
  std::string name;
  mutable Value value;  // A run takes a donated value out of a braced list, whose items are const.
  bool donate = false;
};

struct Output {
  std::string name;
  Value value{};  // If set before the run, receives the result.
  bool keep_on_device = false;
};

namespace detail {

// The inputs of a run. A copy of a braced list would be a second owner of each value, and a donated
// value that has another owner cannot be overwritten. So this moves those values instead.
struct Inputs {
  // NOLINTBEGIN(google-explicit-constructor)
  Inputs(std::vector<Input> inputs) : list(std::move(inputs)) {}
  Inputs(std::initializer_list<Input> inputs) : list(inputs) {
    for (const Input& input : inputs) {
      if (input.donate) input.value = Value();
    }
  }
  // NOLINTEND(google-explicit-constructor)

  std::vector<Input> list;
};

// Calls TenonSessionRun or TenonStateRun.
template <class Function, class Runner>
std::vector<Value> CallRun(Function run, Runner* runner, std::vector<Input>& inputs,
                           std::vector<Output>& wanted, const TenonRunOptions* options) {
  std::vector<Value> results(wanted.size());
  std::vector<TenonOutput> out(wanted.size());
  std::vector<TenonInput> in(inputs.size());
  for (size_t i = 0; i < out.size(); ++i) {
    out[i] = {wanted[i].name.c_str(), wanted[i].value.get(), wanted[i].keep_on_device ? 1 : 0};
  }
  for (size_t i = 0; i < in.size(); ++i) {
    auto& [name, value, donate] = inputs[i];
    in[i] = {name.c_str(), donate ? value.release() : value.get(), donate ? 1 : 0};
  }
  ThrowIfFailed(run(runner, in.data(), in.size(), out.data(), out.size(), options));
  for (size_t i = 0; i < out.size(); ++i) {
    results[i] = wanted[i].value ? std::move(wanted[i].value) : Value(out[i].value);
  }
  return results;
}

// Calls a function of tenon.h with these options in their C form.
template <class Function>
void WithPlainOptions(const SessionOptions& options, const Function& function) {
  std::vector<std::vector<TenonEntry>> entries;
  std::vector<TenonProviderChoice> providers;
  for (const ProviderChoice& choice : options.providers) {
    std::vector<TenonEntry>& own = entries.emplace_back();
    for (const auto& [key, value] : choice.options) own.push_back({key.c_str(), value.c_str()});
    providers.push_back({choice.name.c_str(), own.data(), own.size()});
  }
  std::vector<TenonInputShape> shapes;
  shapes.reserve(options.shapes.size());
  for (const auto& [name, dims] : options.shapes) {
    shapes.push_back({name.c_str(), std::ssize(dims), dims.data()});
  }
  const auto c_string = [](const std::string& name) { return name.c_str(); };
  const auto extra_outputs = Convert(options.extra_outputs, c_string);
  const auto disabled_rewrites = Convert(options.disabled_rewrites, c_string);
  const auto dimensions = Convert(options.dimensions, [](const Dimension& each) {
    return TenonDimension{each.name.c_str(), each.size, each.is_denotation ? 1 : 0};
  });
  const auto initializers = Convert(options.initializers, [](const Initializer& each) {
    return TenonInitializer{each.name.c_str(), each.value.get(), each.may_be_unused ? 1 : 0};
  });
  const auto files = Convert(options.files, [](const File& each) {
    return TenonFile{each.name.c_str(), each.bytes.data(), each.bytes.size()};
  });
  const std::string data_folder = Utf8(options.data_folder);
  const std::string cache_folder = options.cache_folder ? Utf8(*options.cache_folder) : "";
  const TenonSessionOptions plain = {
      .size = sizeof(TenonSessionOptions),
      .flags = static_cast<uint32_t>((options.optimize ? 0 : TENON_NO_OPTIMIZE) |
                                     (options.fallback ? 0 : TENON_NO_FALLBACK) |
                                     (options.lend_model ? TENON_LEND_MODEL : 0) |
                                     (options.allow_newer_opsets ? TENON_ALLOW_NEWER_OPSETS : 0) |
                                     (options.trust_plan ? TENON_TRUST_PLAN : 0)),
      .runtime = options.runtime.get(),
      .threads = options.threads,
      .providers = providers.data(),
      .provider_count = providers.size(),
      .shapes = shapes.data(),
      .shape_count = shapes.size(),
      .data_folder = data_folder.empty() ? nullptr : data_folder.c_str(),
      .cache_folder = options.cache_folder ? cache_folder.c_str() : nullptr,
      .extra_outputs = extra_outputs.data(),
      .extra_output_count = extra_outputs.size(),
      .memory_limit = options.memory_limit,
      .disabled_rewrites = disabled_rewrites.data(),
      .disabled_rewrite_count = disabled_rewrites.size(),
      .dimensions = dimensions.data(),
      .dimension_count = dimensions.size(),
      .initializers = initializers.data(),
      .initializer_count = initializers.size(),
      .files = files.data(),
      .file_count = files.size(),
      .own_providers = options.own_providers.data(),
      .own_provider_count = options.own_providers.size(),
      .warn = options.warn,
      .warn_user = options.warn_user};
  ThrowIfFailed(function(&plain));
}

}  // namespace detail

// Saves a model as a plan, which a Session then opens in the model's place.
inline void Compile(const std::filesystem::path& model, const std::filesystem::path& plan,
                    const SessionOptions& options = {}) {
  detail::WithPlainOptions(options, [&](const TenonSessionOptions* plain) {
    return TenonCompile(Utf8(model).c_str(), plain, Utf8(plan).c_str());
  });
}
inline void Compile(std::span<const std::byte> model, const std::filesystem::path& plan,
                    const SessionOptions& options = {}) {
  detail::WithPlainOptions(options, [&](const TenonSessionOptions* plain) {
    return TenonCompileBytes(model.data(), model.size(), plain, Utf8(plan).c_str());
  });
}

class Session {
 public:
  explicit Session(const std::filesystem::path& path, const SessionOptions& options = {}) {
    Open(options, [&](const TenonSessionOptions* plain, TenonSession** session) {
      return TenonSessionOpen(Utf8(path).c_str(), plain, session);
    });
  }
  explicit Session(std::span<const std::byte> model, const SessionOptions& options = {}) {
    Open(options, [&](const TenonSessionOptions* plain, TenonSession** session) {
      return TenonSessionOpenBytes(model.data(), model.size(), plain, session);
    });
  }

  TenonSession* get() const { return session_.get(); }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  std::map<std::string, std::string> metadata() const { return Entries(TenonSessionMetadata); }
  std::map<std::string, std::string> properties() const { return Entries(TenonSessionProperty); }
  std::vector<const TenonStep*> steps() const { return List(TenonSessionStep); }

  // A copy of a value where this input is read.
  Value Upload(const std::string& input, const Value& source) const {
    TenonValue* copy = nullptr;
    detail::ThrowIfFailed(TenonValueUpload(get(), input.c_str(), source.get(), &copy));
    return Value(copy);
  }

  // Returns every output, in the model's order.
  std::vector<Value> Run(detail::Inputs inputs, const TenonRunOptions* options = nullptr) const {
    std::vector<Output> wanted;
    wanted.reserve(outputs_.size());
    for (const Port& port : outputs_) wanted.push_back({port.name});
    return Run(std::move(inputs), std::move(wanted), options);
  }

  // Returns the wanted outputs, in their order.
  std::vector<Value> Run(detail::Inputs inputs, std::vector<Output> wanted,
                         const TenonRunOptions* options = nullptr) const {
    return detail::CallRun(TenonSessionRun, get(), inputs.list, wanted, options);
  }

 private:
  template <class Opener>
  void Open(const SessionOptions& options, const Opener& open) {
    TenonSession* session = nullptr;
    detail::WithPlainOptions(options, [&](const auto* plain) { return open(plain, &session); });
    session_.reset(session, TenonSessionRelease);
    inputs_ = Ports(TenonSessionInput);
    outputs_ = Ports(TenonSessionOutput);
  }

  template <class Item>
  using Getter = const Item* (*)(const TenonSession*, size_t);

  template <class Item>
  std::vector<const Item*> List(Getter<Item> getter) const {
    std::vector<const Item*> items;
    while (const Item* item = getter(get(), items.size())) items.push_back(item);
    return items;
  }

  std::map<std::string, std::string> Entries(Getter<TenonEntry> getter) const {
    std::map<std::string, std::string> entries;
    for (const TenonEntry* entry : List(getter)) entries[entry->key] = entry->value;
    return entries;
  }

  std::vector<Port> Ports(Getter<TenonPort> getter) const {
    std::vector<Port> ports;
    for (const TenonPort* port : List(getter)) {
      const size_t rank = port->rank < 0 ? 0 : static_cast<size_t>(port->rank);
      ports.push_back({port->name,
                       static_cast<ElementType>(port->type),
                       port->rank >= 0,
                       Shape(port->dims, rank),
                       {port->dim_names, port->dim_names + rank},
                       port->has_default != 0,
                       port->kind,
                       port->is_optional != 0,
                       static_cast<ElementType>(port->key_type)});
    }
    return ports;
  }

  std::shared_ptr<TenonSession> session_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

// A series of runs that carry some outputs over to the next run's inputs.
class State {
 public:
  // `carries` has pairs of an output's name and an input's name.
  State(const Session& session, const std::vector<std::pair<std::string, std::string>>& carries) {
    std::vector<TenonCarry> plain;
    plain.reserve(carries.size());
    for (const auto& [output, input] : carries) plain.push_back({output.c_str(), input.c_str()});
    TenonState* state = nullptr;
    detail::ThrowIfFailed(TenonStateCreate(session.get(), plain.data(), plain.size(), &state));
    state_.reset(state);
  }

  TenonState* get() const { return state_.get(); }

  // Returns the wanted outputs, in their order. A carried output among them is copied.
  std::vector<Value> Run(detail::Inputs inputs, std::vector<Output> wanted,
                         const TenonRunOptions* options = nullptr) {
    return detail::CallRun(TenonStateRun, get(), inputs.list, wanted, options);
  }

 private:
  std::unique_ptr<TenonState, void (*)(TenonState*)> state_{nullptr, TenonStateRelease};
};

}  // namespace tenon

#endif  // TENON_TENON_HPP_
