// Sequences and optionals in files.

#pragma once

#include <filesystem>

#include "tenon/tenon.hpp"

namespace tenon::cli {

// Reads a SequenceProto or an OptionalProto if the port calls for one, and otherwise a tensor.
Value ReadValue(const std::filesystem::path& path, const Port& port);

}  // namespace tenon::cli
