// A file holds its whole key, a line with the hash of the saved bytes, and those bytes. The key has
// a line with a hash for each of kKeyParts. A file that does not match is ignored and then
// replaced. Every hash is SHA-256, so a model cannot be crafted to get the code of another.

#include "core/host/compile_cache.h"

#if TENON_HAS_LIBMD
#include <sha2.h>
#endif

#include <array>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <unordered_map>

#include "core/base/features.h"
#include "core/base/platform/files.h"
#include "tenon/paths.hpp"

namespace tenon::core {
namespace {

constexpr size_t kHashLength = 64;
constexpr std::string_view kSuffix = ".compiled";
constexpr size_t kMostFiles = 4096;  // Each save looks at all of them.

// The lines of a key. One that a provider names has only the first two, and then that name's.
constexpr const char* kKeyParts[] = {
    "provider", "provider's version", "nodes", "devices", "options", "shapes", "weights"};
constexpr size_t kNodesLine = 2;

std::string DefaultFolder() {
  if (const char* own = std::getenv("TENON_CACHE")) return own;
  const char* caches = std::getenv("XDG_CACHE_HOME");
  if (caches != nullptr && *caches == '/') return Text(caches, "/tenon/compiled");
  const char* home = std::getenv("HOME");
  return home != nullptr ? Text(home, "/.cache/tenon/compiled") : "";
}

// The most bytes that the cache folder may hold.
uint64_t SizeLimit() {
  uint32_t megabytes = 2048;
  if (const char* variable = std::getenv("TENON_CACHE_MEGABYTES")) {
    const std::string_view text = variable;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
    Require(error == std::errc() && *end == '\0', "TENON_CACHE_MEGABYTES is a whole number, not \"",
            text, "\"");
  }
  return uint64_t{megabytes} << 20;
}

std::string Hash([[maybe_unused]] std::string_view bytes) {
  std::string hex;
#if TENON_HAS_LIBMD
  SHA2_CTX state;
  uint8_t digest[SHA256_DIGEST_LENGTH];
  SHA256Init(&state);
  SHA256Update(&state, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  SHA256Final(digest, &state);
  for (const uint8_t byte : digest) {
    for (const int digit : {byte >> 4, byte & 15}) hex += "0123456789abcdef"[digit];
  }
#endif
  return hex;
}

// Deletes the files that were used longest ago until the rest fit in `limit` bytes, and leave room
// for one more file. Files that the cache did not write stay. Other processes may be deleting as
// well, so a file that is gone is no error.
void Evict(const std::string& folder, uint64_t limit) {
  namespace fs = std::filesystem;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator(PathOf(folder))) {
    // This includes the temporary files of a process that was killed while it saved.
    if (Utf8(entry.path().filename()).find(kSuffix) != kHashLength) continue;
    newest_first.emplace(entry.last_write_time(gone), entry.path());
  }
  uint64_t total = 0;
  size_t count = 0;
  for (const auto& [time, path] : newest_first) {
    const uint64_t size = fs::file_size(path, gone);
    if (gone) continue;
    total += size;
    if (++count >= kMostFiles || total > limit) fs::remove(path, gone);
  }
}

// Writes the text with its length, so that no two lists of texts give the same key.
void AddText(std::string& key, std::string_view text) { key += Text(text.size(), ":", text); }

std::string Line(std::string_view text) { return Hash(text) + '\n'; }

// Describes a node in three texts, so that a miss can be traced to one of them.
class KeyWriter {
 public:
  const std::string& nodes() const { return key_; }
  const std::string& shapes() const { return shapes_; }
  const std::string& weights() const { return weights_; }

  void AddNode(const TenonNode& node) {
    key_ += Text("\n", node.opset, " ");
    for (const char* text : {node.name, node.domain, node.op}) AddText(key_, text);
    for (const TenonTensors& attributes : {node.attributes, node.defaults}) {
      key_ += '|';
      for (size_t i = 0; i < attributes.count; ++i) Add(TensorView(attributes.items[i]));
    }
    for (const TenonTensors& operands : {node.inputs, node.outputs}) {
      key_ += '|';
      for (size_t i = 0; i < operands.count; ++i) AddOperand(operands.items[i]);
    }
    for (size_t i = 0; i < node.body_count; ++i) AddNode(*node.body[i]);
  }

 private:
  // Values and symbols are numbered in the order in which they appear, so that the key does not
  // depend on the rest of the model.
  size_t Number(int64_t identity) {
    return numbers_.emplace(identity, numbers_.size()).first->second;
  }

  void AddOperand(const TenonTensor* operand) {
    const size_t known = numbers_.size();
    const size_t number = Number(reinterpret_cast<intptr_t>(operand));
    key_ += operand == nullptr ? " -" : Text(" ", number);
    if (operand != nullptr && number == known) Add(TensorView(operand));
  }

  void Add(TensorView tensor) {
    key_ += Text("(", tensor.type(), " ", tensor.get()->rank, " ");
    AddText(key_, tensor.name());
    for (const int64_t dim : tensor.shape()) {
      shapes_ += IsKnown(dim) ? Text(" ", dim) : Text(" ?", Number(dim));
    }
    key_ += tensor.data() == nullptr ? ")" : "=)";
    if (tensor.data() == nullptr) return;
    if (tensor.is_encoded() || tensor.kind() != TENON_KIND_TENSOR) {
      const int64_t items = tensor.is_sparse() ? 2 : tensor.is_narrow() ? 1 : tensor.count();
      key_ += Text("[", tensor.kind());
      for (int64_t i = 0; i < items; ++i) Add(tensor.item(i));
      key_ += ']';
      return;
    }
    if (tensor.type() != kString) {
      weights_ += Hash({static_cast<const char*>(tensor.data()), tensor.bytes()});
      return;
    }
    for (const TenonString& text : tensor.As<const TenonString>()) {
      AddText(weights_, {text.data, text.length});
    }
  }

  std::string key_;
  std::string shapes_;
  std::string weights_;
  std::unordered_map<int64_t, size_t> numbers_;
};

}  // namespace

CompileCache::CompileCache(const TenonProviderDef& def, std::span<const TenonEntry> options,
                           const char* folder) {
  if (!kHasCompiler || TENON_HAS_LIBMD == 0) {
    why_off_ = "this build has none";
    return;
  }
  if (def.version == nullptr) {
    why_off_ = "it states no version";
    return;
  }
  folder_ = folder != nullptr ? folder : DefaultFolder();
  limit_ = SizeLimit();
  const char* devices = def.devices != nullptr ? def.devices() : nullptr;
  std::string settings;
  for (const TenonEntry& option : options) {
    AddText(settings, option.key);
    AddText(settings, option.value);
  }
  provider_key_ = Line(def.name) + Line(def.version);
  session_key_ = Line(devices != nullptr ? devices : "") + Line(settings);
}

std::string CompileCache::KeyOf(const TenonNode& node) const {
  KeyWriter writer;
  writer.AddNode(node);
  return Text(provider_key_, Line(writer.nodes()), session_key_, Line(writer.shapes()),
              Line(writer.weights()));
}

std::string CompileCache::KeyOf(std::string_view name) const {
  return Text(provider_key_, "=", Line(name));
}

std::string CompileCache::WhyMissing(const std::string& key) const {
  constexpr size_t kLine = kHashLength + 1;
  std::string nearest = "nothing has been saved for these nodes";
  size_t fewest = SIZE_MAX;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(PathOf(folder_), absent)) {
    if (entry.path().extension() != kSuffix) continue;
    const MappedFile file(Utf8(entry.path()));
    const std::string_view other(reinterpret_cast<const char*>(file.bytes().data()),
                                 file.bytes().size());
    const auto differs = [&](size_t line) {
      return other.size() < key.size() ||
             key.compare(line * kLine, kLine, other, line * kLine, kLine) != 0;
    };
    if (entry.path() == PathOf(FileOf(key))) return "its file is damaged";
    if (differs(0) || differs(kNodesLine)) continue;
    std::string parts;
    size_t count = 0;
    for (size_t line = 0; line < std::size(kKeyParts); ++line) {
      if (differs(line)) parts += Text(count++ == 0 ? "" : " and the ", kKeyParts[line]);
    }
    if (count >= fewest) continue;
    fewest = count;
    nearest = Text("the nearest entry differs in the ", parts);
  }
  return nearest;
}

std::string CompileCache::FileOf(const std::string& key) const {
  return Text(folder_, "/", Hash(key), kSuffix);
}

Tensor CompileCache::Load(const std::string& key) const {
  const std::string path = FileOf(key);
  if (!std::filesystem::exists(PathOf(path))) return Tensor();
  const MappedFile file(path);
  std::string_view text(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
  if (!text.starts_with(key)) return Tensor();
  text.remove_prefix(key.size());
  const std::string_view bytes = text.substr(text.find('\n') + 1);
  if (!text.starts_with(Hash(bytes) + '\n')) return Tensor();
  // Eviction takes a file's time for that of its last use.
  std::error_code read_only;
  std::filesystem::last_write_time(PathOf(path), std::filesystem::file_time_type::clock::now(),
                                   read_only);
  return Tensor::Copy(kUint8, Dims{std::ssize(bytes)}, bytes.data());
}

void CompileCache::Save(const std::string& key, std::string_view bytes) const {
  const uint64_t size = key.size() + kHashLength + 1 + bytes.size();
  Require(size <= limit_, "compiled code of ", size >> 20,
          " MB is not kept, since it is past TENON_CACHE_MEGABYTES");
  std::filesystem::create_directories(PathOf(folder_));
  Evict(folder_, limit_ - size);
  const std::string hash = Line(bytes);
  ReplaceFile(FileOf(key), std::to_array<std::string_view>({key, hash, bytes}), Readers::kOwner);
}

}  // namespace tenon::core
