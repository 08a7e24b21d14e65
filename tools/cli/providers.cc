// `tenon providers`: lists providers with their devices, options and kernels.

#include <iostream>
#include <sstream>

#include "tools/cli/commands.h"
#include "tools/cli/common/reporting.h"

namespace tenon::cli {
namespace {

Json DescribeKernel(const TenonKernelDef& kernel) {
  Json types = Json::array();
  for (int number = 0; number < 64; ++number) {
    const auto type = static_cast<ElementType>(number);
    if (((kernel.types >> number) & 1) != 0 && Bits(type) != 0) types.push_back(Name(type));
  }
  return {{"domain", kernel.domain},
          {"op", kernel.op},
          {"opsets", {kernel.first_opset, kernel.last_opset}},
          {"types", types}};
}

// A TenonProviderVisitor that appends to the JSON list at `user`. If the provider's library did not
// load, `provider` is null and `problem` says why.
void AddProvider(void* user, const char* path, const TenonProviderDef* provider,
                 const char* problem) {
  Json& list = *static_cast<Json*>(user);
  if (provider == nullptr) return list.push_back({{"path", path}, {"problem", problem}});
  Json entry = {{"name", provider->name},
                {"path", path},
                {"version", provider->version != nullptr ? provider->version : ""},
                {"devices", Json::array()},
                {"options", Json::object()},
                {"kernels", Json::array()}};
  const char* text = provider->devices != nullptr ? provider->devices() : nullptr;
  std::istringstream devices(text != nullptr ? text : "");
  for (std::string device; std::getline(devices, device);) entry["devices"].push_back(device);
  for (const TenonEntry& option : std::span(provider->options, provider->option_count)) {
    entry["options"][option.key] = option.value;
  }
  for (const TenonKernelDef& kernel : std::span(provider->kernels, provider->kernel_count)) {
    entry["kernels"].push_back(DescribeKernel(kernel));
  }
  list.push_back(entry);
}

void PrintProvider(const Json& provider) {
  const auto text = [](const Json& json) { return json.get<std::string>(); };
  if (provider.contains("problem")) {
    std::cout << text(provider["path"]) << "\n  " << text(provider["problem"]) << '\n';
    return;
  }
  std::cout << text(provider["name"]) << " (" << text(provider["path"]) << ")\n";
  if (!text(provider["version"]).empty()) {
    std::cout << "  version: " << text(provider["version"]) << '\n';
  }
  for (const Json& device : provider["devices"]) std::cout << "  device: " << text(device) << '\n';
  for (const auto& [name, help] : provider["options"].items()) {
    std::cout << "  option " << name << ": " << text(help) << '\n';
  }
  std::cout << "  " << provider["kernels"].size() << " kernels:\n";
  for (const Json& kernel : provider["kernels"]) {
    const std::string domain = text(kernel["domain"]);
    std::cout << "    " << domain << (domain.empty() ? "" : ".") << text(kernel["op"]) << ' '
              << kernel["opsets"][0] << '-';
    if (kernel["opsets"][1] != INT32_MAX) std::cout << kernel["opsets"][1];
    for (const Json& type : kernel["types"]) std::cout << ' ' << text(type);
    std::cout << '\n';
  }
}

}  // namespace

int Providers(const Arguments& arguments) {
  Json list = Json::array();
  const auto visit = [&](const char* name) {
    detail::ThrowIfFailed(TenonRuntimeVisitProviders(nullptr, name, AddProvider, &list));
  };
  const std::vector<ProviderChoice>& chosen = arguments.session.providers;
  if (chosen.empty()) visit(nullptr);
  for (const ProviderChoice& choice : chosen) visit(choice.name.c_str());
  if (arguments.json) {
    std::cout << Dump({{"providers", list}});
  } else {
    for (const Json& provider : list) PrintProvider(provider);
  }
  const auto is_broken = [](const Json& provider) { return provider.contains("problem"); };
  return !chosen.empty() && std::any_of(list.begin(), list.end(), is_broken) ? 1 : 0;
}

}  // namespace tenon::cli
