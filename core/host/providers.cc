#include "core/host/providers.h"

#include <algorithm>
#include <span>

#include "core/base/platform/process.h"

namespace tenon::core {

Providers::Providers(Runtime& runtime, const TenonSessionOptions& options, uint32_t purpose) {
  Require(options.threads >= 0 && options.threads <= Scheduler::kMaxThreads,
          "the thread count must be from 0 to ", Scheduler::kMaxThreads, ", not ", options.threads);
  const int threads =
      options.threads > 0 ? options.threads : std::min(UsableProcessors(), Scheduler::kMaxThreads);
  const auto add = [&](const ProviderLibrary& library, std::span<const TenonEntry> settings) {
    const std::string_view name = library.def().name;
    for (const auto& earlier : all_) {
      Require(earlier->name() != name, "two of the providers are named \"", name, "\"");
    }
    all_.push_back(std::make_unique<Provider>(runtime, library, threads, settings,
                                              options.cache_folder, purpose));
    if (name == "cpu") cpu_ = all_.back().get();
  };
  for (const auto* table : std::span(options.own_providers, options.own_provider_count)) {
    Require(table != nullptr, "a provider's table is null");
    add(own_tables_.emplace_front(table), {});
  }
  for (const TenonProviderChoice& choice : std::span(options.providers, options.provider_count)) {
    Require(choice.name != nullptr, "a provider's name is null");
    add(runtime.Find(choice.name), {choice.options, choice.option_count});
  }
  if (cpu_ == nullptr) {
    is_cpu_only_for_shapes_ = (options.flags & TENON_NO_FALLBACK) != 0 && !all_.empty();
    add(runtime.Find("cpu"), {});
  }
}

int Providers::PositionOf(const Provider* provider) const {
  for (int position = 0; position < std::ssize(all_); ++position) {
    if (all_[position].get() == provider) return position;
  }
  return -1;
}

size_t Providers::FirstTaker(const BoundNode& node) const {
  const auto takes = [&](const auto& provider) { return !provider->Decline(node); };
  return std::ranges::find_if(all_, takes) - all_.begin();
}

const Schema* Providers::FindSchema(const Operation& operation) const {
  const Schema* schema = core::FindSchema(operation);
  if (schema != nullptr && !schema->Has(kComposite)) return schema;
  for (const auto& provider : all_) {
    if (const Schema* custom = provider->FindCustomSchema(operation)) return custom;
  }
  return schema;
}

}  // namespace tenon::core
