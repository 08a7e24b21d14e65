#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/graph/graph.h"
#include "tenon/provider.h"

namespace tenon::core {

// The bytes that one provider, with one session's options, has saved for its nodes.
class CompileCache {
 public:
  // `folder` is as in TenonSessionOptions.
  CompileCache(const TenonProviderDef& def, std::span<const TenonEntry> options,
               const char* folder);

  // A vector of bytes. It has no rank if nothing intact is saved for this node.
  Tensor Load(const Node& node) const;
  void Save(const Node& node, std::string_view bytes) const;

 private:
  std::string KeyOf(const Node& node) const;
  std::string PathOf(const std::string& key) const;

  std::string folder_;  // Empty if nothing is kept.
  std::string provider_key_;
};

}  // namespace tenon::core
