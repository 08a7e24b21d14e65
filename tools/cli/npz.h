// NumPy's .npz format, which is a zip archive of .npy files.

#pragma once

#include <string_view>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

// The arrays with their names, as numpy.savez or numpy.savez_compressed wrote them.
std::vector<Input> ParseNpz(std::string_view bytes);

}  // namespace tenon::cli
