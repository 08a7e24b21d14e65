// Reads sequences and optionals from files in ONNX's protobuf format.

#pragma once

#include <filesystem>

#include "tenon/tenon.hpp"
#include "tools/cli/common/inputs.h"
#include "tools/cli/formats/npz.h"

namespace tenon::cli {

// Reads a SequenceProto or an OptionalProto if the port calls for one, and otherwise a tensor.
Value ReadValue(const std::filesystem::path& path, const Port& port);

// The readers for every input format that `tenon` supports.
inline constexpr InputReaders kAllReaders = {.value = ReadValue, .archive = InputsFromNpz};

}  // namespace tenon::cli
