// From .onnx bytes to a graph. Protobuf types go no further than this folder.

#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/platform/files.h"
#include "core/compiler/ir/graph.h"
#include "tenon/paths.hpp"
#include "tenon/tenon.h"

namespace tenon::core {

// The caller's replacement for an initializer, as in TenonInitializer.
struct Initializer {
  std::string_view name;
  const Tensor* tensor;
  bool may_be_unused;
};

struct ModelSource {
  static ModelSource OfFile(const std::filesystem::path& path) {
    const auto file = std::make_shared<const MappedFile>(Utf8(path));
    return {file->bytes(), file, path.parent_path(), path};
  }

  std::span<const std::byte> bytes;
  std::shared_ptr<const MappedFile> file{};  // The mapping that holds `bytes`, if there is one.
  std::optional<std::filesystem::path> data_folder{};
  std::filesystem::path path{};        // The file that the bytes come from, if that is known.
  std::span<const TenonFile> files{};  // External data that the caller has in memory.
  std::span<const Initializer> initializers{};
  // If set, this receives each file of external data that is read.
  std::vector<std::shared_ptr<const MappedFile>>* opened_files = nullptr;
};

// Fills the model with drafts of its nodes. This inlines local functions, sorts the nodes and turns
// Constant nodes into constants. Large constants borrow the source's bytes, and may be unaligned.
void ImportModel(const ModelSource& source, bool allows_newer_opsets, Model& model);

// Copies a serialized TensorProto.
Tensor ImportTensor(std::span<const std::byte> bytes, std::string& name);

}  // namespace tenon::core
