#pragma once

#include <forward_list>
#include <memory>
#include <vector>

#include "core/host/provider.h"
#include "tenon/tenon.h"

namespace tenon::core {

// The providers of one session, in the user's order of priority. `cpu` is always among them.
class Providers {
 public:
  // `purpose` is 0, TENON_COMPILE_ONLY or TENON_FROM_PLAN.
  Providers(Runtime& runtime, const TenonSessionOptions& options, uint32_t purpose = 0);

  const std::vector<std::unique_ptr<const Provider>>& all() const { return all_; }
  const Provider& cpu() const { return *cpu_; }
  // Whether the user turned fallback off, so that `cpu` may compute nothing but shapes.
  bool is_cpu_only_for_shapes() const { return is_cpu_only_for_shapes_; }

  // Convert between a provider and its position. Null and -1 stand for the host.
  const Provider* At(int position) const { return position < 0 ? nullptr : all_[position].get(); }
  int PositionOf(const Provider* provider) const;

  // The position of the first provider that would take a node. If none would, their number.
  size_t FirstTaker(const BoundNode& node) const;

  // Tenon's own record of an operator, or null. If Tenon has none or only a composite, a provider's
  // definition of the operator takes its place.
  const Schema* FindSchema(const Operation& operation) const;

 private:
  std::forward_list<ProviderLibrary> own_tables_;  // Those that only this session has.
  std::vector<std::unique_ptr<const Provider>> all_;
  const Provider* cpu_ = nullptr;
  bool is_cpu_only_for_shapes_ = false;
};

}  // namespace tenon::core
