#include "core/ops/left_out.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/ops/signature.h"
#include "op_reduction/omissions.h"

namespace tenon::core {

using reduction::kAllTypes;
using reduction::kGlobalTypes;

namespace {

using reduction::kOmissions;
using reduction::Omission;

// kOmissions without its pointers, whose relocations would make it five times as large.
template <size_t kTextSize>
class PackedOmissions {
 public:
  consteval PackedOmissions() {
    char* next = text_.data();
    for (size_t i = 0; i < entries_.size(); ++i) {
      const auto [text, first_opset, last_opset, kept] = kOmissions.begin()[i];
      entries_[i] = {static_cast<uint16_t>(next - text_.data()), static_cast<uint8_t>(first_opset),
                     static_cast<uint8_t>(last_opset), static_cast<int32_t>(kept.data.bits),
                     static_cast<int32_t>(kept.second.bits)};
      next = std::copy_n(text, kOmissions.begin()[i].size(), next);
    }
  }

  std::optional<Omission> Find(const Node& node) const {
    for (const Entry& entry : entries_) {
      Omission omission = {text_.data() + entry.text, entry.first_opset, entry.last_opset};
      omission.kept.data.bits = entry.data;
      omission.kept.second.bits = entry.second;
      if (omission.Covers(node.domain, node.op, node.opset)) return omission;
    }
    return {};
  }

 private:
  struct Entry {
    uint16_t text;
    uint8_t first_opset;
    uint8_t last_opset;
    int32_t data;  // The sign stands for all higher bits.
    int32_t second;
  };

  std::array<char, kTextSize> text_{};
  std::array<Entry, kOmissions.size()> entries_{};
};

consteval size_t TextSize() {
  size_t size = 0;
  for (const Omission& omission : kOmissions) size += omission.size();
  return size;
}

constexpr PackedOmissions<TextSize()> kPacked;

}  // namespace

void InferLeftOut(const Node& node) {
  const std::optional<Omission> omission = kPacked.Find(node);
  if (omission) ApplySignature(node, omission->signature());
}

reduction::Usage UsageOf(const Node& node, std::string_view signature) {
  const auto types = [&](Role role) {
    const ElementType type = TypeInRole(node, signature, role);
    return type == kUndefined ? kAllTypes : TypeSet{type};
  };
  return {signature, {types(Role::kData), types(Role::kSecond)}};
}

bool LeftOut::Add(const Node& node) {
  const std::optional<Omission> omission = kPacked.Find(node);
  if (!omission) return false;
  bool is_missing = node.rule == nullptr;
  const bool takes_any_type = omission->kept == reduction::Types{};
  for (const Role role : {Role::kData, Role::kSecond}) {
    const ElementType type = TypeInRole(node, omission->signature(), role);
    const TypeSet kept = role == Role::kData ? omission->kept.data : omission->kept.second;
    if (type == kUndefined || kept.contains(type)) continue;
    is_missing = true;
    if (!kGlobalTypes.contains(type)) missing_global_types_ = missing_global_types_ | TypeSet{type};
  }
  // A config with a global list of types may have no others.
  if (kGlobalTypes == kAllTypes ? is_missing : node.rule == nullptr) {
    const bool names_types = kGlobalTypes == kAllTypes && !takes_any_type;
    missing_.Add({node.domain, node.opset, node.op},
                 names_types ? UsageOf(node, omission->signature()) : reduction::Usage{});
  }
  return is_missing;
}

std::string LeftOut::Advice() const {
  std::string lines = missing_.Format();
  if (missing_global_types_ != TypeSet{}) {
    lines += "# in place of the present list:\n";
    lines += reduction::FormatGlobalTypes(kGlobalTypes | missing_global_types_);
  }
  if (lines.empty()) return lines;
  lines.pop_back();
  return "\nThis is a reduced build. These lines in its config would add what was left out:\n" +
         lines;
}

}  // namespace tenon::core
