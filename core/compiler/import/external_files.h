#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/compiler/import/import.h"

namespace tenon::core {

// The files of a model's external data. A model can name no others.
class ExternalFiles {
 public:
  explicit ExternalFiles(const ModelSource& source) : source_(source) {}

  struct Contents {
    std::span<const std::byte> bytes;
    std::shared_ptr<const MappedFile> file{};  // Null if the caller has the bytes in memory.
  };

  Contents Open(const std::string& location);

 private:
  const std::shared_ptr<const MappedFile>& Map(const std::string& location);

  const ModelSource& source_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;
};

}  // namespace tenon::core
