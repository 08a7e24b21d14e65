#pragma once

#include <span>
#include <vector>

#include "core/compiler/import/external_files.h"
#include "core/compiler/import/import.h"
#include "core/compiler/import/proto.h"

namespace tenon::core {

// As a vector.
Tensor CopyStrings(std::span<const upb_StringView> strings);

// Reads a TensorProto from its typed fields, its raw data or an external file.
class TensorReader {
 public:
  explicit TensorReader(const ModelSource& source)
      : source_(source), files_(source), is_used_(source.initializers.size()) {}

  Tensor Read(const onnx_TensorProto* proto);
  // Like Read, unless the caller has a replacement for this initializer of the main graph.
  Tensor ReadOrReplace(const onnx_TensorProto* proto);
  // Refuses a replacement for which ReadOrReplace was never asked.
  void RequireReplacementsUsed() const;
  // It stays sparse if its positions rise, as ONNX demands.
  Tensor Read(const onnx_SparseTensorProto* proto);

 private:
  void ReadExternal(const onnx_TensorProto* proto, Tensor& tensor);

  const ModelSource& source_;
  ExternalFiles files_;
  std::vector<char> is_used_;  // For each of the source's replacements.
};

}  // namespace tenon::core
