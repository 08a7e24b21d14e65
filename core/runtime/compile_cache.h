#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/graph/graph.h"
#include "tenon/provider.h"

namespace tenon::core {

// The bytes that one provider has saved. A build without libmd has no hash to trust, and keeps
// none.
class CompileCache {
 public:
  // `folder` is as in TenonSessionOptions.
  CompileCache(const TenonProviderDef& def, std::span<const TenonEntry> options,
               const char* folder);

  bool is_on() const { return !folder_.empty(); }

  // For a node under the session's options, or for what the provider has named.
  std::string KeyOf(const Node& node) const;
  std::string KeyOf(std::string_view name) const;

  // A vector of bytes. It has no rank if nothing intact is saved under this key.
  Tensor Load(const std::string& key) const;
  void Save(const std::string& key, std::string_view bytes) const;

 private:
  std::string PathOf(const std::string& key) const;

  std::string folder_;  // Empty if nothing is kept.
  uint64_t limit_ = 0;  // Of all files together, in bytes.
  std::string provider_key_;
  std::string session_key_;
};

}  // namespace tenon::core
