#include "drop_in/key_values.h"

void OrtKeyValuePairs::Index() {
  keys.clear();
  values.clear();
  for (const auto& [key, value] : settings) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
}

namespace tenon::drop_in {

void DefineKeyValueEntries(OrtApi& api) {
  api.CreateKeyValuePairs = [](OrtKeyValuePairs** pairs) { *pairs = new OrtKeyValuePairs(); };
  api.ReleaseKeyValuePairs = Delete;
  api.AddKeyValuePair = [](OrtKeyValuePairs* pairs, const char* key, const char* value) {
    if (key == nullptr || *key == '\0' || value == nullptr) return;
    pairs->settings[key] = value;
    pairs->Index();
  };
  api.RemoveKeyValuePair = [](OrtKeyValuePairs* pairs, const char* key) {
    if (key != nullptr && pairs->settings.erase(key) != 0) pairs->Index();
  };
  api.GetKeyValue = [](const OrtKeyValuePairs* pairs, const char* key) {
    return key != nullptr ? Lookup(pairs->settings, key) : nullptr;
  };
  api.GetKeyValuePairs = [](const OrtKeyValuePairs* pairs, const char* const** keys,
                            const char* const** values, size_t* count) {
    *keys = pairs->keys.data();
    *values = pairs->values.data();
    *count = pairs->keys.size();
  };
}

}  // namespace tenon::drop_in
