// What the C library and the Python package have in common in standing in for ONNX Runtime. This
// header needs none of ONNX Runtime's.

#pragma once

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::drop_in {

// The kinds of error that ONNX Runtime tells apart, numbered as in its OrtErrorCode.
enum class PeerError {
  kFail = 1,
  kInvalidArgument = 2,
  kNoSuchFile = 3,
  kRuntimeException = 6,
  kInvalidProtobuf = 7,
  kNotImplemented = 9,
  kInvalidGraph = 10,
};

inline PeerError Classify(const Error& error) {
  switch (error.code()) {
    case TENON_INVALID_ARGUMENT:
      return PeerError::kInvalidArgument;
    case TENON_INVALID_MODEL:
      return std::string_view(error.what()).find(TENON_NOT_A_MODEL) != std::string_view::npos
                 ? PeerError::kInvalidProtobuf
                 : PeerError::kInvalidGraph;
    case TENON_UNSUPPORTED:
      return PeerError::kNotImplemented;
    case TENON_FILE_ERROR:
      return PeerError::kNoSuchFile;
    case TENON_INTERNAL_ERROR:
      return PeerError::kRuntimeException;
    default:
      return PeerError::kFail;
  }
}

// Returns the names of a provider's options, or nullopt if the provider does not load.
inline std::optional<std::vector<std::string>> OptionsOfProvider(const std::string& name) {
  using Names = std::optional<std::vector<std::string>>;
  const TenonProviderVisitor visit = [](void* user, const char*, const TenonProviderDef* provider,
                                        const char*) {
    if (provider == nullptr) return;
    std::vector<std::string>& names = static_cast<Names*>(user)->emplace();
    for (const TenonEntry& option : std::span(provider->options, provider->option_count)) {
      names.emplace_back(option.key);
    }
  };
  Names names;
  TenonErrorRelease(TenonRuntimeVisitProviders(nullptr, name.c_str(), visit, &names));
  return names;
}

// The providers that TENON_PROVIDERS lists, as in "opencl; cpu:math=int16". If there are any, they
// take the place of the program's own choice.
inline std::vector<ProviderChoice> ProvidersFromEnvironment() {
  constexpr std::string_view kBlanks = " \t\r\n";
  const char* variable = std::getenv("TENON_PROVIDERS");
  std::vector<ProviderChoice> choices;
  for (std::string_view rest = variable != nullptr ? variable : ""; !rest.empty();) {
    std::string_view text = rest.substr(0, rest.find(';'));
    rest.remove_prefix(std::min(text.size() + 1, rest.size()));
    text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
    if (text.empty()) continue;
    try {
      choices.push_back(ProviderChoice::Parse(text.substr(0, text.find_last_not_of(kBlanks) + 1)));
    } catch (const Error& error) {
      Fail(error.code(), "TENON_PROVIDERS: ", error.what());
    }
  }
  return choices;
}

// Says which providers run a session, as in "opened x.onnx: 3 steps on cpu:math=int16".
inline std::string Summarize(const Session& session, const SessionOptions& options,
                             std::string_view model) {
  std::map<std::string, int> counts;
  for (const TenonStep* step : session.steps()) {
    if (*step->provider != '\0') ++counts[step->provider];
  }
  std::string text = Text("Tenon ", TenonVersion(), " opened ", model);
  for (const char* separator = ": "; const auto& [provider, count] : counts) {
    text += Text(std::exchange(separator, ", "), count, count == 1 ? " step on " : " steps on ",
                 provider);
    const auto choice = std::ranges::find(options.providers, provider, &ProviderChoice::name);
    if (choice == options.providers.end()) continue;
    for (const char* mark = ":"; const auto& [key, value] : choice->options) {
      text += Text(std::exchange(mark, ","), key, "=", value);
    }
  }
  return text;
}

// Prints that summary if TENON_VERBOSE asks for it, so that people can see that Tenon really runs.
inline void Announce(const Session& session, const SessionOptions& options,
                     std::string_view model) {
  const char* variable = std::getenv("TENON_VERBOSE");
  if (variable == nullptr || *variable == '\0' || std::string_view(variable) == "0") return;
  std::fprintf(stderr, "%s\n", Summarize(session, options, model).c_str());
}

}  // namespace tenon::drop_in
