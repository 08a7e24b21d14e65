// Opening sessions, and describing their inputs and outputs.

#include "drop_in/session.h"

#include <onnxruntime_session_options_config_keys.h>

#include <fstream>
#include <sstream>

#include "drop_in/peer.h"
#include "drop_in/session_options.h"
#include "drop_in/type_info.h"

namespace tenon::drop_in {
namespace {

using Bytes = std::span<const std::byte>;

OrtLogger LoggerOf(const OrtEnv& env, const OrtSessionOptions& options) {
  OrtLogger logger = env.logger;
  if (!options.log_id.empty()) logger.id = options.log_id;
  if (options.log_severity >= 0) {
    logger.severity = static_cast<OrtLoggingLevel>(std::min(options.log_severity, 4));
  }
  if (options.log_function != nullptr) {
    logger.function = options.log_function;
    logger.parameter = options.log_parameter;
  }
  return logger;
}

SessionOptions Translate(const OrtEnv& env, const OrtSessionOptions& options) {
  SessionOptions own = options.own;
  if (!options.has_own_threads) own.threads = std::max(env.threads, 0);
  if (const char* folder =
          Lookup(options.config, kOrtSessionOptionsModelExternalInitializersFileFolderPath)) {
    own.data_folder = PathOf(folder);
  }
  if (std::vector<ProviderChoice> chosen = ProvidersFromEnvironment(); !chosen.empty()) {
    own.providers = std::move(chosen);
  }
  return own;
}

std::string NameOf(const std::filesystem::path& path) { return Utf8(path); }
std::string NameOf(Bytes bytes) { return Text("a model of ", bytes.size(), " bytes"); }

std::string ContentsOf(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
std::string ContentsOf(const std::filesystem::path& path) {
  std::ostringstream contents;
  if (!(contents << std::ifstream(path, std::ios::binary).rdbuf())) {
    Fail(TENON_FILE_ERROR, Utf8(path), ": cannot read the file");
  }
  return std::move(contents).str();
}

void LogPlacement(const OpenModel& model) {
  if (model.logger.severity > ORT_LOGGING_LEVEL_VERBOSE) return;
  for (const TenonStep* step : model.session->steps()) {
    model.logger.Log(ORT_LOGGING_LEVEL_VERBOSE,
                     Text(step->op, " \"", step->name, "\" runs on ",
                          *step->provider != '\0' ? step->provider : "the host"));
  }
}

// `source` is a path, or the bytes of a model.
template <class Source>
OrtSession* Open(const OrtEnv& env, const Source& source, const OrtSessionOptions* given) {
  const OrtSessionOptions options = given != nullptr ? *given : OrtSessionOptions();
  SessionOptions own = Translate(env, options);
  const auto model = std::make_shared<OpenModel>();
  model->logger = LoggerOf(env, options);
  own.warn = [](void* logger, const char* message) {
    static_cast<const OrtLogger*>(logger)->Log(ORT_LOGGING_LEVEL_WARNING, message);
  };
  own.warn_user = &model->logger;
  if (!options.domains.empty()) {
    model->custom_ops = std::make_unique<CustomOpProvider>("custom", options, model->logger);
    own.own_providers.push_back(&model->custom_ops->table());
  }
  model->session = std::make_unique<const Session>(source, own);
  const Session& session = *model->session;
  for (const Port& port : session.inputs()) {
    (port.has_default ? model->overridable_inputs : model->required_inputs).push_back(port);
  }
  if (const std::string& path = options.optimized_model_path; !path.empty()) {
    ReplaceFile(PathOf(path), ContentsOf(source));
    model->logger.Log(ORT_LOGGING_LEVEL_WARNING,
                      Text("Tenon saves no optimized models, so ", path, " is a plain copy"));
  }
  if (options.profile_prefix) model->profile = std::make_unique<Profile>(*options.profile_prefix);
  Announce(session, own, NameOf(source));
  model->logger.Log(ORT_LOGGING_LEVEL_INFO, Summarize(session, own, NameOf(source)));
  LogPlacement(*model);
  return new OrtSession{model};
}

Bytes ModelBytes(const void* data, size_t length) {
  return Array(static_cast<const std::byte*>(data), length);
}

const std::vector<Port>& RequiredInputs(const OrtSession& session) {
  return session.model->required_inputs;
}
const std::vector<Port>& OverridableInputs(const OrtSession& session) {
  return session.model->overridable_inputs;
}
const std::vector<Port>& Outputs(const OrtSession& session) {
  return session.model->session->outputs();
}

const Port& PortAt(const std::vector<Port>& ports, size_t index) {
  Require(index < ports.size(), "the index is ", index, ", but there are only ", ports.size());
  return ports[index];
}

// Defines the three entries that describe one list of ports.
template <auto kPorts>
void DefinePortEntries(auto& count, auto& name, auto& type) {
  Define(count, [](const OrtSession& session) { return kPorts(session).size(); });
  Define(name, [](const OrtSession& session, size_t index, OrtAllocator& allocator) {
    return CopyText(PortAt(kPorts(session), index).name, allocator).release();
  });
  Define(type, [](const OrtSession& session, size_t index) {
    return new OrtTypeInfo(DescribePort(PortAt(kPorts(session), index)));
  });
}

template <auto kPorts>
void DefineMemoryOfPorts(auto& slot) {
  Define(slot, [](const OrtSession& session, const OrtMemoryInfo** memories, size_t count) {
    Require(count == kPorts(session).size(), "there are ", kPorts(session).size(), ", not ", count);
    std::ranges::fill(Array(memories, count), &HostMemory());
  });
}

}  // namespace

OpenModel::~OpenModel() {
  try {
    if (profile) profile->End(*session);
  } catch (const std::exception& error) {
    logger.Log(ORT_LOGGING_LEVEL_ERROR, error.what());
  }
}

void DefineSessionEntries(OrtApi& api) {
  using Path = std::filesystem::path;
  Define(api.CreateSession, [](const OrtEnv& env, PathView path, const OrtSessionOptions* options) {
    return Open(env, Path(path), options);
  });
  Define(api.CreateSessionFromArray,
         [](const OrtEnv& env, const void* data, size_t length, const OrtSessionOptions* options) {
           return Open(env, ModelBytes(data, length), options);
         });
  Define(api.CreateSessionWithPrepackedWeightsContainer,
         [](const OrtEnv& env, PathView path, const OrtSessionOptions* options,
            OrtPrepackedWeightsContainer*) { return Open(env, Path(path), options); });
  Define(
      api.CreateSessionFromArrayWithPrepackedWeightsContainer,
      [](const OrtEnv& env, const void* data, size_t length, const OrtSessionOptions* options,
         OrtPrepackedWeightsContainer*) { return Open(env, ModelBytes(data, length), options); });
  api.ReleaseSession = Delete;
  Ignore(api.SetEpDynamicOptions);

  DefinePortEntries<RequiredInputs>(api.SessionGetInputCount, api.SessionGetInputName,
                                    api.SessionGetInputTypeInfo);
  DefinePortEntries<OverridableInputs>(api.SessionGetOverridableInitializerCount,
                                       api.SessionGetOverridableInitializerName,
                                       api.SessionGetOverridableInitializerTypeInfo);
  DefinePortEntries<Outputs>(api.SessionGetOutputCount, api.SessionGetOutputName,
                             api.SessionGetOutputTypeInfo);
  DefineMemoryOfPorts<RequiredInputs>(api.SessionGetMemoryInfoForInputs);
  DefineMemoryOfPorts<Outputs>(api.SessionGetMemoryInfoForOutputs);

  Define(api.SessionEndProfiling, [](OrtSession& session, OrtAllocator& allocator) {
    const OpenModel& model = *session.model;
    return CopyText(model.profile ? model.profile->End(*model.session) : "", allocator).release();
  });
  Define(api.SessionGetProfilingStartTimeNs, [](const OrtSession& session) {
    return session.model->profile ? session.model->profile->start_time() : 0;
  });
}

}  // namespace tenon::drop_in
