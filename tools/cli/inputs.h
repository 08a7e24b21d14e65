// A model's inputs, from files or made up.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

// Reads a .npy or TensorProto file.
Value ReadTensor(const std::filesystem::path& path);

// The inputs that a command line gives as NAME=FILE.
class InputFiles {
 public:
  // Without one, all files are tensors.
  using Reader = Value (*)(const std::filesystem::path&, const Port&);

  InputFiles(const Session& session, const std::vector<std::string>& assignments,
             Reader read = nullptr);

  std::vector<Input>& inputs() { return inputs_; }

  // If the session refuses an input, the error also names its file.
  std::vector<Value> Run(const TenonRunOptions* options = nullptr) const;

 private:
  const Session& session_;
  std::vector<Input> inputs_;
  std::vector<std::string> paths_;
};

// Adds the required inputs that are missing: random floats, and ones of any other type. A free
// dimension follows another input's of the same name, or is 1 on the first axis and 128 elsewhere.
void MakeUpInputs(const Session& session, std::vector<Input>& inputs);

}  // namespace tenon::cli
