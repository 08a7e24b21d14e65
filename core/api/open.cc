// The C functions that open and describe sessions.

#include <utility>

#include "core/api/handles.h"
#include "core/base/errors.h"
#include "core/host/sized.h"

namespace core = tenon::core;
using tenon::Require;

namespace {

using Loader = absl::FunctionRef<void(core::Session&, const TenonSessionOptions&)>;

// Loads a model, together with the parts of it that the options supply.
void Load(core::Session& session, core::ModelSource source, const TenonSessionOptions& options) {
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
  session.Load(source, options);
}

TenonError* Open(const TenonSessionOptions* given, TenonSession** result, Loader load) {
  return core::Catch([&] {
    Require(result != nullptr, "the place for the session is null");
    const TenonSessionOptions options = core::ReadSized(given);
    auto session = std::make_unique<core::Session>(core::RuntimeOf(options.runtime), options);
    load(*session, options);
    const core::Program& program = session->executor().program();
    *result = new TenonSession{std::move(session), core::Description(program)};
  });
}

template <class Item>
const Item* At(const std::vector<Item>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

}  // namespace

TenonError* TenonSessionOpen(const char* path, const TenonSessionOptions* options,
                             TenonSession** session) {
  return Open(options, session, [&](core::Session& fresh, const TenonSessionOptions& chosen) {
    Require(path != nullptr, "the path is null");
    core::Within([&] { return path; },
                 [&] {
                   core::ModelSource source = core::ModelSource::OfFile(path);
                   if (chosen.data_folder != nullptr) source.data_folder = chosen.data_folder;
                   Load(fresh, std::move(source), chosen);
                 });
  });
}

TenonError* TenonSessionOpenBytes(const void* bytes, size_t length,
                                  const TenonSessionOptions* options, TenonSession** session) {
  return Open(options, session, [&](core::Session& fresh, const TenonSessionOptions& chosen) {
    Require(bytes != nullptr || length == 0, "the bytes are null");
    core::ModelSource source = {{static_cast<const std::byte*>(bytes), length}};
    if (chosen.data_folder != nullptr) source.data_folder = chosen.data_folder;
    if (std::error_code absent;
        source.data_folder && is_regular_file(*source.data_folder, absent)) {
      source.path = chosen.data_folder;
      source.data_folder = source.path.parent_path();
    }
    Load(fresh, std::move(source), chosen);
  });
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
