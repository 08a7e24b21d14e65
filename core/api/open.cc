// The C functions that open, compile and describe sessions.

#include <utility>

#include "core/api/handles.h"
#include "core/base/errors.h"
#include "core/host/sized.h"

namespace core = tenon::core;
using tenon::Require;

namespace {

using Use = absl::FunctionRef<void(const core::ModelSource&, const TenonSessionOptions&)>;

// Adds the parts of a model that the options supply.
void UseWithParts(core::ModelSource source, const TenonSessionOptions& options, Use use) {
  std::vector<core::Initializer> initializers(options.initializer_count);
  for (size_t i = 0; i < initializers.size(); ++i) {
    const auto& [name, value, may_be_unused] = options.initializers[i];
    Require(name != nullptr && value != nullptr && value->tensor.kind() == TENON_KIND_TENSOR &&
                (value->tensor.abi()->flags & TENON_ON_DEVICE) == 0,
            "an initializer needs a name, and a tensor in the host's memory");
    initializers[i] = {name, &value->tensor, may_be_unused != 0};
  }
  source.initializers = initializers;
  source.files = {options.files, options.file_count};
  for (const TenonFile& file : source.files) {
    Require(file.name != nullptr && (file.bytes != nullptr || file.length == 0),
            "a file's name or bytes are null");
  }
  use(source, options);
}

TenonError* UseFile(const char* path, const TenonSessionOptions* given, Use use) {
  return core::Catch([&] {
    Require(path != nullptr, "the path is null");
    const TenonSessionOptions options = core::ReadSized(given);
    core::Within([&] { return path; },
                 [&] {
                   core::ModelSource source = core::ModelSource::OfFile(tenon::PathOf(path));
                   if (options.data_folder != nullptr) {
                     source.data_folder = tenon::PathOf(options.data_folder);
                   }
                   UseWithParts(std::move(source), options, use);
                 });
  });
}

TenonError* UseBytes(const void* bytes, size_t length, const TenonSessionOptions* given, Use use) {
  return core::Catch([&] {
    Require(bytes != nullptr || length == 0, "the bytes are null");
    const TenonSessionOptions options = core::ReadSized(given);
    core::ModelSource source = {{static_cast<const std::byte*>(bytes), length}};
    if (options.data_folder != nullptr) source.data_folder = tenon::PathOf(options.data_folder);
    if (std::error_code absent;
        source.data_folder && is_regular_file(*source.data_folder, absent)) {
      source.path = *source.data_folder;
      source.data_folder = source.path.parent_path();
    }
    UseWithParts(std::move(source), options, use);
  });
}

auto Opening(TenonSession** result) {
  return [result](const core::ModelSource& source, const TenonSessionOptions& options) {
    Require(result != nullptr, "the place for the session is null");
    auto session = core::Session::Open(core::RuntimeOf(options.runtime), source, options);
    const core::Program& program = session->executor().program();
    *result = new TenonSession{std::move(session), core::Description(program)};
  };
}

auto Saving(const char* plan_path) {
  return [plan_path](const core::ModelSource& source, const TenonSessionOptions& options) {
    Require(plan_path != nullptr && *plan_path != '\0', "the plan has no path");
    core::Session::Save(core::RuntimeOf(options.runtime), source, options, plan_path);
  };
}

template <class Item>
const Item* At(const std::vector<Item>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

}  // namespace

TenonError* TenonSessionOpen(const char* path, const TenonSessionOptions* options,
                             TenonSession** session) {
  return UseFile(path, options, Opening(session));
}

TenonError* TenonSessionOpenBytes(const void* bytes, size_t length,
                                  const TenonSessionOptions* options, TenonSession** session) {
  return UseBytes(bytes, length, options, Opening(session));
}

TenonError* TenonCompile(const char* path, const TenonSessionOptions* options,
                         const char* plan_path) {
  return UseFile(path, options, Saving(plan_path));
}

TenonError* TenonCompileBytes(const void* bytes, size_t length, const TenonSessionOptions* options,
                              const char* plan_path) {
  return UseBytes(bytes, length, options, Saving(plan_path));
}

void TenonSessionRelease(TenonSession* session) { delete session; }

const TenonPort* TenonSessionInput(const TenonSession* session, size_t index) {
  return At(session->description.inputs, index);
}
const TenonPort* TenonSessionOutput(const TenonSession* session, size_t index) {
  return At(session->description.outputs, index);
}
const TenonStep* TenonSessionStep(const TenonSession* session, size_t index) {
  return At(session->description.steps, index);
}
const TenonOperands* TenonPrivateOperands(const TenonSession* session, size_t step) {
  return At(session->description.operands, step);
}
const TenonFusion* TenonPrivateFusion(const TenonSession* session, size_t index) {
  return At(session->description.fusions, index);
}
const TenonEntry* TenonSessionMetadata(const TenonSession* session, size_t index) {
  return At(session->description.metadata, index);
}
const TenonEntry* TenonSessionProperty(const TenonSession* session, size_t index) {
  return At(session->description.properties, index);
}
