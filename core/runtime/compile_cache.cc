// A file holds its whole key, a line with the hash of the saved bytes, and those bytes. The key is
// text, with hashes in place of weights. A file that does not match is ignored and then replaced.

#include "core/runtime/compile_cache.h"

#include <cstdlib>
#include <filesystem>
#include <unordered_map>

#include "core/platform/mapped_file.h"
#include "core/platform/replace_file.h"

namespace tenon::core {
namespace {

std::string DefaultFolder() {
  if (const char* own = std::getenv("TENON_CACHE")) return own;
  const char* caches = std::getenv("XDG_CACHE_HOME");
  if (caches != nullptr && *caches == '/') return Text(caches, "/tenon/compiled");
  const char* home = std::getenv("HOME");
  return home != nullptr ? Text(home, "/.cache/tenon/compiled") : "";
}

std::string Hash(std::string_view bytes) {
  return std::to_string(std::hash<std::string_view>()(bytes));
}

// With its length, so that no two lists of texts give the same key.
void AddText(std::string& key, std::string_view text) { key += Text(text.size(), ":", text); }

class KeyWriter {
 public:
  explicit KeyWriter(std::string& key) : key_(key) {}

  void Add(const Node& node) {
    key_ += Text("\n", node.opset, " ");
    for (const std::string* text : {&node.name, &node.domain, &node.op}) AddText(key_, *text);
    const TenonTensors attributes = node.attribute_list.abi();
    for (size_t i = 0; i < attributes.count; ++i) Add(TensorView(attributes.items[i]));
    for (const std::vector<Value*>* operands : {&node.inputs, &node.outputs}) {
      key_ += '|';
      for (const Value* value : *operands) Add(value);
    }
    for (const Node& part : node.parts) Add(part);
  }

 private:
  // Values and symbols are numbered as they appear, whatever the rest of the model is like.
  size_t Number(int64_t identity) {
    return numbers_.emplace(identity, numbers_.size()).first->second;
  }

  void Add(const Value* value) {
    const size_t known = numbers_.size();
    const size_t number = Number(reinterpret_cast<intptr_t>(value));
    key_ += value == nullptr ? " -" : Text(" ", number);
    if (value != nullptr && number == known) Add(value->tensor.view());
  }

  void Add(TensorView tensor) {
    key_ += Text("(", tensor.type(), " ", tensor.get()->rank, " ");
    AddText(key_, tensor.name());
    for (const int64_t dim : tensor.shape()) {
      key_ += IsKnown(dim) ? Text(" ", dim) : Text(" ?", Number(dim));
    }
    key_ += ')';
    if (tensor.data() == nullptr) return;
    if (tensor.type() != kString) {
      key_ += Hash({static_cast<const char*>(tensor.data()), tensor.bytes()});
      return;
    }
    for (const TenonString& text : tensor.As<const TenonString>()) {
      AddText(key_, {text.data, text.length});
    }
  }

  std::string& key_;
  std::unordered_map<int64_t, size_t> numbers_;
};

}  // namespace

CompileCache::CompileCache(const TenonProviderDef& def, std::span<const TenonEntry> options,
                           const char* folder) {
  if (def.version == nullptr) return;
  folder_ = folder != nullptr ? folder : DefaultFolder();
  const char* devices = def.devices != nullptr ? def.devices() : nullptr;
  AddText(provider_key_, def.name);
  AddText(provider_key_, def.version);
  AddText(session_key_, devices != nullptr ? devices : "");
  for (const TenonEntry& option : options) {
    AddText(session_key_, option.key);
    AddText(session_key_, option.value);
  }
}

std::string CompileCache::KeyOf(const Node& node) const {
  std::string key = provider_key_ + session_key_;
  KeyWriter(key).Add(node);
  return key += "\n\n";
}

std::string CompileCache::KeyOf(std::string_view name) const {
  std::string key = provider_key_ + '=';
  AddText(key, name);
  return key;
}

std::string CompileCache::PathOf(const std::string& key) const {
  return Text(folder_, "/", Hash(key));
}

Tensor CompileCache::Load(const std::string& key) const {
  if (!std::filesystem::exists(PathOf(key))) return Tensor();
  const MappedFile file(PathOf(key));
  std::string_view text(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
  if (!text.starts_with(key)) return Tensor();
  text.remove_prefix(key.size());
  const std::string_view bytes = text.substr(text.find('\n') + 1);
  if (!text.starts_with(Hash(bytes) + '\n')) return Tensor();
  return Tensor::Copy(kUint8, Dims{std::ssize(bytes)}, bytes.data());
}

void CompileCache::Save(const std::string& key, std::string_view bytes) const {
  std::filesystem::create_directories(folder_);
  ReplaceFile(PathOf(key), {key, Hash(bytes), "\n", bytes});
}

}  // namespace tenon::core
