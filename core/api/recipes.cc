#include "core/api/recipes.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "core/base/features.h"

namespace tenon::core {
namespace {

constexpr std::pair<uint32_t, const char*> kFlagNames[] = {
    {TENON_NO_OPTIMIZE, "--no-optimize"},
    {TENON_NO_FALLBACK, "--no-fallback"},
    {TENON_ALLOW_NEWER_OPSETS, "--allow-newer-opsets"}};

const char* Named(const char* name) {
  Require(name != nullptr, "a name in the options is null");
  return name;
}

std::string ForShell(std::string_view word) {
  constexpr std::string_view kPlain = "%+,-./:=@_";
  const auto is_plain = [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || kPlain.find(static_cast<char>(letter)) != kPlain.npos;
  };
  if (std::ranges::all_of(word, is_plain)) return Text(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string{letter};
  return quoted + "'";
}

// The options that follow a provider's kChoice. They are none if there is no such choice.
std::span<const PlanSetting> OptionsOf(const Settings& settings, std::string_view provider) {
  auto first = settings.begin();
  while (first != settings.end() &&
         (first->kind != PlanSetting::kChoice || first->name != provider)) {
    ++first;
  }
  if (first == settings.end()) return {};
  const auto is_option = [](const PlanSetting& setting) {
    return setting.kind == PlanSetting::kOption || setting.kind == PlanSetting::kTarget;
  };
  return {first + 1, std::find_if_not(first + 1, settings.end(), is_option)};
}

}  // namespace

Settings ModelSettings(const TenonSessionOptions& options) {
  Settings settings;
  const auto add = [&](PlanSetting::Kind kind, const char* name, Shape numbers = {}) {
    settings.push_back({kind, Named(name), "", {numbers.begin(), numbers.end()}});
  };
  for (const auto& [name, rank, dims] : std::span(options.shapes, options.shape_count)) {
    add(PlanSetting::kShape, name, {dims, static_cast<size_t>(std::max<int64_t>(rank, 0))});
  }
  for (const TenonDimension& each : std::span(options.dimensions, options.dimension_count)) {
    add(PlanSetting::kDimension, each.name, Dims{each.size, each.is_denotation != 0 ? 1 : 0});
  }
  for (const char* name : std::span(options.extra_outputs, options.extra_output_count)) {
    add(PlanSetting::kExtraOutput, name);
  }
  for (const char* name : std::span(options.disabled_rewrites, options.disabled_rewrite_count)) {
    add(PlanSetting::kDisabledRewrite, name);
  }
  for (const auto& [flag, name] : kFlagNames) {
    if ((options.flags & flag) != 0) add(PlanSetting::kFlag, name);
  }
  return settings;
}

Settings SessionSettings(const TenonSessionOptions& options, const Providers& providers) {
  Settings settings;
  for (const auto& provider : providers.all()) {
    settings.push_back({PlanSetting::kProvider, provider->name(), provider->version()});
  }
  for (size_t i = options.own_provider_count; i < providers.all().size(); ++i) {
    const Provider& provider = *providers.all()[i];
    settings.push_back({PlanSetting::kChoice, provider.name()});
    if (const size_t index = i - options.own_provider_count; index < options.provider_count) {
      const TenonProviderChoice& choice = options.providers[index];
      for (const auto& [key, value] : std::span(choice.options, choice.option_count)) {
        settings.push_back({PlanSetting::kOption, key, value});
      }
    }
    const TenonTarget target = provider.Target();
    for (const auto& [key, value] : std::span(target.options, target.option_count)) {
      settings.push_back({PlanSetting::kTarget, key, value});
    }
  }
  std::ranges::move(ModelSettings(options), std::back_inserter(settings));
  return settings;
}

std::string CompileCommand(const Settings& settings, const std::string& model,
                           const std::string& plan) {
  std::string command = Text("tenon compile ", ForShell(model));
  for (const auto& [kind, name, text, numbers] : settings) {
    std::string value = name;
    if (kind == PlanSetting::kChoice) {
      for (const PlanSetting& option : OptionsOf(settings, name)) {
        if (option.kind != PlanSetting::kOption) continue;
        value += Text(value == name ? ":" : ",", option.name, "=", option.text);
      }
      if (value != "cpu") command += Text(" -p ", ForShell(value));
    } else if (kind == PlanSetting::kShape) {
      value += '=';
      for (const int64_t& dim : numbers) value += Text(&dim == numbers.data() ? "" : "x", dim);
      command += Text(" --shape ", ForShell(value));
    } else if (kind == PlanSetting::kDisabledRewrite) {
      command += Text(" --disable-rewrite ", ForShell(name));
    } else if (kind == PlanSetting::kFlag) {
      command += Text(" ", name);
    }
  }
  return Text(command, " -o ", ForShell(plan));
}

PlanOptions::PlanOptions(Runtime& runtime, const TenonSessionOptions& given,
                         const Settings& settings, Use use)
    : options_(given) {
  ChooseProviders(runtime, settings, use);
  if (kHasCompiler && use == Use::kCompilingAgain) AddModelSettings(settings);
}

// A plan names its providers, but never their paths, so that opening one loads no stray library.
void PlanOptions::ChooseProviders(Runtime& runtime, const Settings& settings, Use use) {
  providers_.assign(options_.providers, options_.providers + options_.provider_count);
  const auto name_of = [&](const TenonProviderChoice& choice) -> std::string_view {
    return runtime.Find(Named(choice.name)).def().name;
  };
  size_t most_entries = settings.size();
  for (const TenonProviderChoice& choice : providers_) most_entries += choice.option_count;
  entries_.reserve(most_entries);  // So the pointers to them stay valid.

  for (const PlanSetting& setting : settings) {
    if (setting.kind != PlanSetting::kChoice) continue;
    Require(!IsLibraryPath(setting.name), "a provider's name is a path");
    const bool is_wanted = options_.provider_count == 0 || setting.name == "cpu";
    // Naming `cpu` would make it a chosen provider, which TENON_NO_FALLBACK does not restrict.
    const bool is_implied = setting.name == "cpu" && use == Use::kCompilingAgain &&
                            std::ranges::count(OptionsOf(settings, "cpu"), PlanSetting::kOption,
                                               &PlanSetting::kind) == 0;
    if (is_wanted && !is_implied && std::ranges::count(providers_, setting.name, name_of) == 0) {
      providers_.push_back({setting.name.c_str()});
    }
  }
  for (TenonProviderChoice& choice : providers_) {
    const size_t first = entries_.size();
    entries_.insert(entries_.end(), choice.options, choice.options + choice.option_count);
    // The later of two settings holds, and a target's come last.
    const std::span<const PlanSetting> saved = OptionsOf(settings, name_of(choice));
    for (const PlanSetting& option : std::views::reverse(saved)) {
      const auto is_same = [&](const TenonEntry& entry) { return option.name == Named(entry.key); };
      if ((use == Use::kRunning || option.kind == PlanSetting::kOption) &&
          std::ranges::none_of(std::span(entries_).subspan(first), is_same)) {
        entries_.push_back({option.name.c_str(), option.text.c_str()});
      }
    }
    choice = {choice.name, entries_.data() + first, entries_.size() - first};
  }
  options_.providers = providers_.data();
  options_.provider_count = providers_.size();
}

// A list that the caller gives replaces the plan's.
void PlanOptions::AddModelSettings(const Settings& settings) {
  for (const auto& [kind, name, text, numbers] : settings) {
    if (kind == PlanSetting::kShape) {
      shapes_.push_back({name.c_str(), std::ssize(numbers), numbers.data()});
    }
    if (kind == PlanSetting::kDimension && numbers.size() == 2) {
      dimensions_.push_back({name.c_str(), numbers[0], numbers[1] != 0 ? 1 : 0});
    }
    if (kind == PlanSetting::kExtraOutput) extra_outputs_.push_back(name.c_str());
    if (kind == PlanSetting::kDisabledRewrite) disabled_rewrites_.push_back(name.c_str());
    for (const auto& [flag, flag_name] : kFlagNames) {
      if (kind == PlanSetting::kFlag && name == flag_name) options_.flags |= flag;
    }
  }
  const auto fill_in = [](const auto& saved, auto& items, size_t& count) {
    if (count != 0) return;
    items = saved.data();
    count = saved.size();
  };
  fill_in(shapes_, options_.shapes, options_.shape_count);
  fill_in(dimensions_, options_.dimensions, options_.dimension_count);
  fill_in(extra_outputs_, options_.extra_outputs, options_.extra_output_count);
  fill_in(disabled_rewrites_, options_.disabled_rewrites, options_.disabled_rewrite_count);
}

void RequirePlanFits(const Settings& settings, const TenonSessionOptions& given,
                     const Providers& providers) {
  const auto add = [](std::string& list, std::string_view name, std::string_view version) {
    list += Text(list.empty() ? "" : ", ", name, version.empty() ? "" : " ", version);
  };
  std::string planned;
  std::string present;
  for (const PlanSetting& setting : settings) {
    if (setting.kind == PlanSetting::kProvider) add(planned, setting.name, setting.text);
  }
  for (const auto& provider : providers.all()) add(present, provider->name(), provider->version());
  Require(planned == present &&
              std::ranges::count(settings, PlanSetting::kProvider, &PlanSetting::kind) ==
                  std::ssize(providers.all()),
          "it was made for the providers ", planned, ", not for ", present);

  for (size_t i = 0; i < given.provider_count; ++i) {
    const char* name = providers.all()[given.own_provider_count + i]->name();
    for (const auto& [key, value] :
         std::span(given.providers[i].options, given.providers[i].option_count)) {
      const auto is_same = [key = key, value = value](const PlanSetting& option) {
        return option.name == key && option.text == value;
      };
      Require(std::ranges::any_of(OptionsOf(settings, name), is_same), "it was not made with ",
              name, ":", key, "=", value);
    }
  }
  for (const PlanSetting& setting : ModelSettings(given)) {
    Require(std::ranges::count(settings, setting) != 0 || setting.name == kFlagNames[2].second,
            "it was made with other options for \"", setting.name, "\"");
  }
  Require(given.initializer_count == 0, "its initializers cannot be replaced");
}

}  // namespace tenon::core
