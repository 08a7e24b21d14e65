// The C functions for errors and runtimes.

#include "core/api/handles.h"
#include "core/base/errors.h"
#include "core/host/sized.h"

namespace core = tenon::core;

const char* TenonVersion() { return TENON_VERSION; }

TenonCode TenonErrorCode(const TenonError* error) { return error->code; }
const char* TenonErrorMessage(const TenonError* error) { return error->message.c_str(); }
void TenonErrorRelease(TenonError* error) { core::ReleaseError(error); }

TenonError* TenonRuntimeCreate(const TenonRuntimeOptions* options, TenonRuntime** runtime) {
  return core::Catch([&] {
    tenon::Require(runtime != nullptr, "the place for the runtime is null");
    *runtime = new TenonRuntime{std::make_shared<core::Runtime>(core::ReadSized(options))};
  });
}

void TenonRuntimeRelease(TenonRuntime* runtime) { delete runtime; }

TenonError* TenonRuntimeAddProvider(TenonRuntime* runtime, const TenonProviderDef* provider) {
  return core::Catch([&] {
    tenon::Require(provider != nullptr, "the provider is null");
    core::RuntimeOf(runtime)->Add(provider);
  });
}

TenonError* TenonRuntimeVisitProviders(TenonRuntime* runtime, const char* name,
                                       TenonProviderVisitor visit, void* user) {
  return core::Catch([&] {
    tenon::Require(visit != nullptr, "the visitor is null");
    core::Runtime& own = *core::RuntimeOf(runtime);
    for (const std::string& path :
         name != nullptr ? std::vector{own.Locate(name)} : own.LocateAll()) {
      const TenonProviderDef* provider = nullptr;
      std::string problem;
      try {
        provider = &own.Find(path).def();
      } catch (const tenon::Error& error) {
        problem = error.what();
      }
      visit(user, path.c_str(), provider, provider != nullptr ? nullptr : problem.c_str());
    }
  });
}
