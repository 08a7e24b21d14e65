#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/base/tensor.h"
#include "tenon/provider.h"

namespace tenon::core {

// The files in which one provider keeps compiled code between sessions. The keys are SHA-256 hashes
// from libmd, so a build without that library caches nothing.
class CompileCache {
 public:
  // `folder` is as in TenonSessionOptions.
  CompileCache(const TenonProviderDef& def, std::span<const TenonEntry> options,
               const char* folder);

  bool is_on() const { return !folder_.empty(); }
  const char* why_off() const { return why_off_; }

  // The key for a node's code under the session's options, or for an entry that the provider names.
  std::string KeyOf(const TenonNode& node) const;
  std::string KeyOf(std::string_view name) const;

  // Returns the saved bytes as a uint8 vector. If no intact entry has this key, the tensor has no
  // rank.
  Tensor Load(const std::string& key) const;
  void Save(const std::string& key, std::string_view bytes) const;

  // Says how the nearest entry differs from a node's key that Load has not found.
  std::string WhyMissing(const std::string& key) const;

 private:
  std::string FileOf(const std::string& key) const;

  std::string folder_;  // Empty if nothing is kept.
  const char* why_off_ = "there is no folder for it";
  uint64_t limit_ = 0;  // The most bytes that all files together may take.
  std::string provider_key_;
  std::string session_key_;
};

}  // namespace tenon::core
