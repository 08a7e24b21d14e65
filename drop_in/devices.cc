// Listing and choosing execution providers.

#include <array>

#include "drop_in/peer.h"
#include "drop_in/session_options.h"

// There is one of each: the processor, and the CPU provider on it.
struct OrtHardwareDevice {};
struct OrtEpDevice {};

// Tenon's oneDNN provider has none of ONNX Runtime's options.
struct OrtDnnlProviderOptions {};

namespace tenon::drop_in {
namespace {

struct KnownProvider {
  std::string_view peer_name;
  const char* own_name;
};
constexpr KnownProvider kKnownProviders[] = {{"CPUExecutionProvider", "cpu"},
                                             {"DnnlExecutionProvider", "dnnl"}};
constexpr OrtHardwareDevice kProcessor;
constexpr OrtEpDevice kCpuDevice;
constexpr std::array kDevices = {&kCpuDevice};

const OrtKeyValuePairs* NoPairs() {
  static const auto* const kEmpty = new OrtKeyValuePairs();
  return kEmpty;
}

Settings ReadSettings(const char* const* keys, const char* const* values, size_t count) {
  Settings settings;
  Pointers(values, count);
  for (const char* key : Pointers(keys, count)) settings[key] = *values++;
  return settings;
}

void DefineHardwareEntries(OrtApi& api) {
  Define(api.GetEpDevices, [](const OrtEnv*, const OrtEpDevice* const*& devices, size_t& count) {
    devices = kDevices.data();
    count = kDevices.size();
  });
  api.EpDevice_EpName = [](const OrtEpDevice*) { return "CPUExecutionProvider"; };
  api.EpDevice_EpVendor = [](const OrtEpDevice*) { return "Tenon"; };
  api.EpDevice_EpMetadata = [](const OrtEpDevice*) { return NoPairs(); };
  api.EpDevice_EpOptions = [](const OrtEpDevice*) { return NoPairs(); };
  api.EpDevice_Device = [](const OrtEpDevice*) { return &kProcessor; };
  api.HardwareDevice_Type = [](const OrtHardwareDevice*) { return OrtHardwareDeviceType_CPU; };
  api.HardwareDevice_Vendor = [](const OrtHardwareDevice*) { return ""; };
  api.HardwareDevice_Metadata = [](const OrtHardwareDevice*) { return NoPairs(); };
  Define(api.SessionOptionsAppendExecutionProvider_V2,
         [](OrtSessionOptions& options, OrtEnv*, const OrtEpDevice* const* devices, size_t count,
            const char* const* keys, const char* const* values, size_t setting_count) {
           Require(!Pointers(devices, count).empty(), "no device is given");
           options.Append("CPU", ReadSettings(keys, values, setting_count));
         });
  Ignore(api.SessionOptionsSetEpSelectionPolicy);  // Every policy ends at the one device.
}

}  // namespace

void DefineDeviceEntries(OrtApi& api) {
  DefineHardwareEntries(api);
  Define(api.GetAvailableProviders, [](char**& names, int& count) {
    std::vector<std::string_view> available;
    for (const auto& [peer_name, own_name] : kKnownProviders) {
      if (OptionsOfProvider(own_name)) available.push_back(peer_name);
    }
    names = CopyTexts(available, HostAllocator());
    count = static_cast<int>(available.size());
  });
  Define(api.ReleaseAvailableProviders, [](char** names, int count) {
    const Deallocator free = {&HostAllocator()};
    if (names != nullptr) std::for_each_n(names, count, free);
    free(static_cast<void*>(names));
  });
  Define(api.SessionOptionsAppendExecutionProvider,
         [](OrtSessionOptions& options, std::string_view name, const char* const* keys,
            const char* const* values,
            size_t count) { options.Append(name, ReadSettings(keys, values, count)); });

  Define(api.CreateDnnlProviderOptions, [] { return new OrtDnnlProviderOptions; });
  Ignore(api.UpdateDnnlProviderOptions);
  api.ReleaseDnnlProviderOptions = Delete;
  Define(api.SessionOptionsAppendExecutionProvider_Dnnl,
         [](OrtSessionOptions& options, const OrtDnnlProviderOptions*) {
           options.Append("Dnnl", {});
         });
}

}  // namespace tenon::drop_in

void OrtSessionOptions::Append(std::string_view provider,
                               const tenon::drop_in::Settings& settings) {
  tenon::ProviderChoice choice = {std::string(provider), {settings.begin(), settings.end()}};
  for (const auto& [peer_name, own_name] : tenon::drop_in::kKnownProviders) {
    if (peer_name == provider || peer_name == tenon::Text(provider, "ExecutionProvider")) {
      choice.name = own_name;
    }
  }
  const auto known = tenon::drop_in::OptionsOfProvider(choice.name);
  tenon::Require(known.has_value(), "the provider \"", provider, "\" is not available in Tenon");
  if (choice.name != provider) {
    std::erase_if(choice.options, [&](const auto& option) {
      return std::ranges::count(*known, option.first) == 0;
    });
  }
  if (std::ranges::count(own.providers, choice.name, &tenon::ProviderChoice::name) == 0) {
    own.providers.push_back(std::move(choice));
  }
}
