// The operators that a reduced build keeps, and their text. docs/reduced-builds.md has the format.

#pragma once

#include <compare>
#include <map>
#include <string>
#include <string_view>

#include "op_reduction/types.h"

namespace tenon::reduction {

inline constexpr std::string_view kGlobalTypesKey = "!globally_allowed_types";
inline constexpr std::string_view kDefaultDomain = "ai.onnx";

struct Key {
  friend auto operator<=>(const Key& a, const Key& b) = default;

  std::string domain;  // "" for ONNX's own.
  int opset;
  std::string op;
};

struct Usage {
  std::string_view signature{};  // Says which operands have the types. Not needed for all types.
  Types types{};
};

class Config {
 public:
  // Unites the types with any that the key has already.
  void Add(Key key, Usage usage);

  const std::map<Key, Usage>& operators() const { return operators_; }

  // One line for each domain and opset, sorted.
  std::string Format() const;

 private:
  std::map<Key, Usage> operators_;
};

std::string FormatGlobalTypes(TypeSet types);

// As ONNX Runtime spells it, where that has the type.
std::string_view ConfigName(ElementType type);

inline std::string_view ConfigName(std::string_view domain) {
  return domain.empty() ? kDefaultDomain : domain;
}

}  // namespace tenon::reduction
