// A saved plan. Its file has these parts, with numbers in eight little-endian bytes:
//
//   kPlanSignature
//   the checksum of all that follows
//   the length of the next two parts
//   the recipe, whose form never changes
//   the plan without the elements of its tensors, in the form of the recipe's build
//   those elements, each tensor's at a multiple of 64 bytes so that kernels can read them in place

#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "core/base/platform/files.h"
#include "core/plan/plan.h"
#include "core/plan/recipe.h"

namespace tenon::core {

inline constexpr std::string_view kPlanSignature = "\x89TENON\r\n";

inline bool IsPlan(std::span<const std::byte> bytes) {
  return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())
      .starts_with(kPlanSignature);
}

// XXH64, which notices damage but not forgery.
uint64_t Checksum(std::span<const std::byte> bytes);

// Writes the file whole or not at all.
void WritePlanFile(const std::string& path, const Recipe& recipe, const Plan& plan);

class PlanFile {
 public:
  // Checks the whole file, and reads its recipe. `file` is the mapping that holds `bytes`, or null.
  PlanFile(std::span<const std::byte> bytes, std::shared_ptr<const MappedFile> file);

  const Recipe& recipe() const { return recipe_; }

  // Fails if another build has made the plan. Its constants refer to the file's bytes.
  Plan ReadPlan() const;

 private:
  std::span<const std::byte> bytes_;
  std::shared_ptr<const MappedFile> file_;
  Recipe recipe_;
  std::span<const std::byte> after_recipe_;
};

}  // namespace tenon::core
