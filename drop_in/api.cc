// The library's exported functions, its table of entries, and statuses.

#include <array>
#include <memory>
#include <new>

#include "drop_in/entry.h"
#include "drop_in/peer.h"
#include "drop_in/session_options.h"

namespace tenon::drop_in {
namespace {

constexpr std::string_view kPeerVersion = TENON_PEER_VERSION;
constexpr uint32_t kNewestApi = (kPeerVersion[2] - '0') * 10 + (kPeerVersion[3] - '0');

OrtStatus* OutOfMemory() {
  static OrtStatus status = {ORT_FAIL, "out of memory"};
  return &status;
}

OrtStatus* NewStatus(OrtErrorCode code, const char* message) noexcept {
  try {
    return new OrtStatus{code, message != nullptr ? message : ""};
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  }
}

OrtStatus* NotImplemented(const char* entry) noexcept {
  std::array<char, 256> message;
  std::snprintf(message.data(), message.size(), "Tenon's libonnxruntime does not implement %s",
                entry);
  return NewStatus(ORT_NOT_IMPLEMENTED, message.data());
}

// Makes a slot return a status with its name. One that has no status to return gives zero or null.
template <class Name, class Result, class... Given>
void LeaveOut(Result (*&slot)(Given...) noexcept, Name /*unused*/) {
  slot = [](Given...) noexcept {
    if constexpr (std::is_same_v<Result, OrtStatus*>) return NotImplemented(Name()());
    return Result();
  };
}
template <class Name, class Result, class... Given>
void LeaveOut(Result (*&slot)(Given...), Name /*unused*/) {
  slot = [](Given...) { return Result(); };
}

// Later releases only append slots. Their programs load and run as long as they call none of those.
struct Tables {
  using NewerSlot = OrtStatus* (*)() noexcept;
  static constexpr size_t kNewerSlots = 32;

  Tables();

  OrtApi of_OrtApi = {};
  std::array<NewerSlot, kNewerSlots> after_api = {};
  OrtCompileApi of_OrtCompileApi = {};
  std::array<NewerSlot, kNewerSlots> after_compile_api = {};
};

const Tables& TheTables() {
  static const Tables kTables;
  return kTables;
}

template <class Table, size_t kIndex>
OrtStatus* Newer() noexcept {
  std::array<char, 128> entry;
  std::snprintf(entry.data(), entry.size(), "slot %zu of %s, which is newer than ONNX Runtime 1.%d",
                sizeof(Table) / sizeof(void*) + kIndex,
                std::is_same_v<Table, OrtApi> ? "OrtApi" : "OrtCompileApi", ORT_API_VERSION);
  return NotImplemented(entry.data());
}

template <class Table, size_t... kIndices>
constexpr auto NewerSlots(std::index_sequence<kIndices...> /*unused*/) {
  return std::array<Tables::NewerSlot, sizeof...(kIndices)>{Newer<Table, kIndices>...};
}

void DefineOwnEntries(OrtApi& api) {
  api.CreateStatus = NewStatus;
  api.GetErrorCode = [](const OrtStatus* status) noexcept { return status->code; };
  api.GetErrorMessage = [](const OrtStatus* status) noexcept { return status->message.c_str(); };
  api.ReleaseStatus = [](OrtStatus* status) {
    if (status != OutOfMemory()) delete status;
  };
  api.GetBuildInfoString = [] {
    static const std::string kText =
        Text("Tenon ", TenonVersion(), ", in place of ONNX Runtime ", kPeerVersion);
    return kText.c_str();
  };
  // The C# binding reads this table when it starts. Null means that the others are absent.
  api.GetCompileApi = [] { return &TheTables().of_OrtCompileApi; };
}

Tables::Tables()
    : after_api(NewerSlots<OrtApi>(std::make_index_sequence<kNewerSlots>())),
      after_compile_api(NewerSlots<OrtCompileApi>(std::make_index_sequence<kNewerSlots>())) {
#define SLOT(table, entry) LeaveOut(of_##table.entry, [] { return #entry; });
#include "slots.def"
#undef SLOT
  for (const auto define :
       {DefineOwnEntries, DefineAsyncEntries, DefineBindingEntries, DefineCustomOpEntries,
        DefineDeviceEntries, DefineEnvironmentEntries, DefineKernelContextEntries,
        DefineKernelInfoEntries, DefineKeyValueEntries, DefineMemoryEntries, DefineMetadataEntries,
        DefineRunEntries, DefineSessionEntries, DefineSessionOptionEntries, DefineStringEntries,
        DefineTypeInfoEntries, DefineValueEntries}) {
    define(of_OrtApi);
  }
}

constexpr OrtApiBase kApiBase = {.GetApi =
                                     [](uint32_t version) noexcept {
                                       return version >= 1 && version <= kNewestApi ? &Api()
                                                                                    : nullptr;
                                     },
                                 .GetVersionString = []() noexcept { return TENON_PEER_VERSION; }};

}  // namespace

const OrtApi& Api() { return TheTables().of_OrtApi; }
const OrtApiBase& ApiBase() { return kApiBase; }

OrtStatus* StatusOfException() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return NewStatus(static_cast<OrtErrorCode>(Classify(error)), error.what());
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  } catch (const std::exception& error) {
    return NewStatus(ORT_RUNTIME_EXCEPTION, error.what());
  } catch (...) {
    return NewStatus(ORT_FAIL, "an unknown exception was thrown");
  }
}

void ThrowIfFailed(OrtStatus* status) {
  if (status == nullptr) return;
  const std::unique_ptr<OrtStatus, void (*)(OrtStatus*)> owner(status, Api().ReleaseStatus);
  Fail(status->code == ORT_INVALID_ARGUMENT ? TENON_INVALID_ARGUMENT : TENON_PROVIDER_ERROR,
       status->message);
}

void detail::FailForNull(size_t position) {
  Fail(TENON_INVALID_ARGUMENT, "argument ", position + 1, " is null");
}

}  // namespace tenon::drop_in

extern "C" {

TENON_EXPORT const OrtApiBase* TenonOrtGetApiBase() noexcept { return &tenon::drop_in::ApiBase(); }

TENON_EXPORT OrtStatus* TenonOrtAppendCpu(OrtSessionOptions* options, int /*use_arena*/) noexcept {
  return tenon::drop_in::Api().SessionOptionsAppendExecutionProvider(options, "cpu", nullptr,
                                                                     nullptr, 0);
}

}  // extern "C"

// ONNX Runtime's names for those two, under the symbol version of each release. On Windows they
// come from onnxruntime.def.
#ifndef _WIN32
#define EXPORT_AS(version)                                  \
  asm(".symver TenonOrtGetApiBase, OrtGetApiBase" version); \
  asm(".symver TenonOrtAppendCpu, OrtSessionOptionsAppendExecutionProvider_CPU" version);
#define OLDER_RELEASE(minor, patch) EXPORT_AS("@VERS_1." #minor "." #patch)
#include "releases.def"
EXPORT_AS("@@VERS_" TENON_PEER_VERSION)
#endif
