#pragma once

#include <span>

#include "core/compiler/import/external_files.h"
#include "core/compiler/import/import.h"
#include "core/compiler/import/proto.h"

namespace tenon::core {

// As a vector.
Tensor CopyStrings(std::span<const upb_StringView> strings);

// Reads a TensorProto from its typed fields, its raw data or an external file.
class TensorReader {
 public:
  explicit TensorReader(const ModelSource& source) : source_(source), files_(source) {}

  Tensor Read(const onnx_TensorProto* proto);
  // It stays sparse if its positions rise, as ONNX demands.
  Tensor Read(const onnx_SparseTensorProto* proto);

 private:
  void ReadExternal(const onnx_TensorProto* proto, Tensor& tensor);

  const ModelSource& source_;
  ExternalFiles files_;
};

}  // namespace tenon::core
