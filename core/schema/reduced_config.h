// The config of a reduced build, and writing it as text; docs/reduced-builds.md has the format. The
// core needs this to advise on a missing operator. Reading a config is the job of op_reduction.

#pragma once

#include <compare>
#include <map>
#include <string>
#include <string_view>

#include "tenon/node.hpp"

namespace tenon::reduction {

using Types = OperandTypes;
inline constexpr Types kNoTypes = {TypeSet{}, TypeSet{}};

inline constexpr std::string_view kGlobalTypesKey = "!globally_allowed_types";
inline constexpr std::string_view kDefaultDomain = "ai.onnx";

struct Key {
  friend auto operator<=>(const Key& a, const Key& b) = default;

  std::string domain;  // "" for ONNX's own.
  int opset;
  std::string op;
};

// The element types with which an operator is used.
struct Usage {
  std::string_view
      signature{};  // Says which operands have the types. It may be empty if all types are kept.
  Types types{};
};

class Config {
 public:
  // Unites the types with any that the key has already.
  void Add(Key key, Usage usage);

  const std::map<Key, Usage>& operators() const { return operators_; }

  // Returns the config's text, with one sorted line for each domain and opset.
  std::string Format() const;

 private:
  std::map<Key, Usage> operators_;
};

std::string FormatGlobalTypes(TypeSet types);

// The name of a type in a config. It is ONNX Runtime's name wherever that has the type.
std::string_view ConfigName(ElementType type);

inline std::string_view ConfigName(std::string_view domain) {
  return domain.empty() ? kDefaultDomain : domain;
}

}  // namespace tenon::reduction
