#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/import/import.h"
#include "core/import/proto.h"

namespace tenon::core {

// As a vector.
Tensor CopyStrings(std::span<const upb_StringView> strings);

// Reads a TensorProto from its typed fields, its raw data or an external file.
class TensorReader {
 public:
  explicit TensorReader(const ModelSource& source) : source_(source) {}

  Tensor Read(const onnx_TensorProto* proto);
  // It stays sparse if its positions rise, as ONNX demands.
  Tensor Read(const onnx_SparseTensorProto* proto);

 private:
  void ReadExternal(const onnx_TensorProto* proto, Tensor& tensor);
  const std::shared_ptr<const MappedFile>& Open(const std::string& location);

  const ModelSource& source_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;
};

}  // namespace tenon::core
