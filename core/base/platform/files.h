// Reading files by mapping them into memory, and writing files atomically.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tenon::core {

// A whole file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

  // Drops the pages of a part from the process's resident memory. The part can still be read.
  void Evict(std::span<const std::byte> part) const;

 private:
  std::span<const std::byte> bytes_;
};

enum class Readers : uint8_t { kOwner, kAnyone };

// Writes the parts, one after another, to a file. The file appears whole or not at all.
void ReplaceFile(const std::string& path, std::span<const std::string_view> parts, Readers readers);

}  // namespace tenon::core
