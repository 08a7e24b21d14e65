// I/O binding: the inputs and outputs of a run, kept from one run to the next.

#include "drop_in/run.h"

struct OrtIoBinding {
  std::shared_ptr<const tenon::drop_in::OpenModel> model;
  tenon::drop_in::NamedValues inputs{};
  tenon::drop_in::NamedValues outputs{};  // Without a value, each run makes a new one.
  // The outputs as the last run left them. ONNX Runtime declares the binding const in a run.
  mutable tenon::drop_in::NamedValues results{};
};

namespace tenon::drop_in {
namespace {

void RequirePort(const std::vector<Port>& ports, std::string_view kind, std::string_view name) {
  Require(std::ranges::count(ports, name, &Port::name) != 0, "the model has no ", kind, " \"", name,
          "\"");
}

void BindOutput(OrtIoBinding& binding, std::string_view name, const OrtValue* value) {
  RequirePort(binding.model->session->outputs(), "output", name);
  binding.outputs.Set(name, value);
  binding.results.Set(name, value);
}

void RunBound(const OpenModel& model, const OrtRunOptions* options, const OrtIoBinding& binding) {
  const std::vector<const char*> names = binding.outputs.Names();
  const std::vector<OrtValue*> given = binding.outputs.Values();
  std::vector<OrtValue*> outputs = given;
  Run(model, options, {binding.inputs.Names(), binding.inputs.Values(), names, outputs});
  std::vector<std::unique_ptr<OrtValue>> created(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (given[i] == nullptr) created[i].reset(outputs[i]);
  }
  for (size_t i = 0; i < outputs.size(); ++i) binding.results.Set(names[i], outputs[i]);
}

// The names lie end to end, without zeros between them.
void CopyOutputNames(const OrtIoBinding& binding, OrtAllocator& allocator, char*& buffer,
                     size_t*& lengths, size_t& count) {
  const std::vector<const char*> names = binding.outputs.Names();
  Allocated<size_t> sizes = AllocateArray<size_t>(allocator, names.size());
  std::string joined;
  for (size_t i = 0; const std::string_view name : names) {
    sizes[i++] = name.size();
    joined += name;
  }
  buffer = names.empty() ? nullptr : CopyText(joined, allocator).release();
  lengths = sizes.release();
  count = names.size();
}

void ShareOutputValues(const OrtIoBinding& binding, OrtAllocator& allocator, OrtValue**& values,
                       size_t& count) {
  std::vector<std::unique_ptr<OrtValue>> copies;
  for (const OrtValue* result : binding.results.Values()) {
    Require(result != nullptr, "a bound output has no value until the session has run");
    copies.push_back(std::make_unique<OrtValue>(*result));
  }
  values = AllocateArray<OrtValue*>(allocator, copies.size()).release();
  count = copies.size();
  for (size_t i = 0; i < count; ++i) values[i] = copies[i].release();
}

}  // namespace

void DefineBindingEntries(OrtApi& api) {
  Define(api.CreateIoBinding, [](OrtSession& session) { return new OrtIoBinding{session.model}; });
  api.ReleaseIoBinding = Delete;
  Define(api.BindInput, [](OrtIoBinding& binding, std::string_view name, const OrtValue& value) {
    RequirePort(binding.model->session->inputs(), "input", name);
    binding.inputs.Set(name, &value);
  });
  Define(api.BindOutput, [](OrtIoBinding& binding, std::string_view name, const OrtValue& value) {
    BindOutput(binding, name, &value);
  });
  Define(api.BindOutputToDevice,
         [](OrtIoBinding& binding, std::string_view name, const OrtMemoryInfo& memory) {
           RequireOnHost(memory);
           BindOutput(binding, name, nullptr);
         });
  api.ClearBoundInputs = [](OrtIoBinding* binding) noexcept { binding->inputs.Clear(); };
  api.ClearBoundOutputs = [](OrtIoBinding* binding) noexcept {
    binding->outputs.Clear();
    binding->results.Clear();
  };
  Define(api.RunWithBinding,
         [](OrtSession& session, const OrtRunOptions* options, const OrtIoBinding& binding) {
           RunBound(*session.model, options, binding);
         });
  Define(api.GetBoundOutputNames,
         [](const OrtIoBinding& binding, OrtAllocator& allocator, char*& buffer, size_t*& lengths,
            size_t& count) { CopyOutputNames(binding, allocator, buffer, lengths, count); });
  Define(api.GetBoundOutputValues,
         [](const OrtIoBinding& binding, OrtAllocator& allocator, OrtValue**& values,
            size_t& count) { ShareOutputValues(binding, allocator, values, count); });
  Ignore(api.SynchronizeBoundInputs);  // A run has finished when it returns.
  Ignore(api.SynchronizeBoundOutputs);
}

}  // namespace tenon::drop_in
