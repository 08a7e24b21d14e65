#pragma once

#include <map>
#include <string>
#include <vector>

#include "drop_in/entry.h"

namespace tenon::drop_in {

using Settings = std::map<std::string, std::string, std::less<>>;

// The value of a key, or null.
inline const char* Lookup(const Settings& settings, std::string_view key) {
  const auto found = settings.find(key);
  return found != settings.end() ? found->second.c_str() : nullptr;
}

}  // namespace tenon::drop_in

struct OrtKeyValuePairs {
  explicit OrtKeyValuePairs(tenon::drop_in::Settings given = {}) : settings(std::move(given)) {
    Index();
  }
  OrtKeyValuePairs(const OrtKeyValuePairs&) = delete;
  OrtKeyValuePairs& operator=(const OrtKeyValuePairs&) = delete;

  // Brings `keys` and `values` up to date with `settings`.
  void Index();

  tenon::drop_in::Settings settings;
  std::vector<const char*> keys;
  std::vector<const char*> values;
};
