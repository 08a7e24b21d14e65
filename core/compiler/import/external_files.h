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

  const std::shared_ptr<const MappedFile>& Open(const std::string& location);

 private:
  const ModelSource& source_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;
};

}  // namespace tenon::core
