// What differs between Linux and Windows: the type of ONNX Runtime's paths, shared libraries, and
// the local time.

#pragma once

#include <ctime>
#include <filesystem>
#include <string_view>

namespace tenon::drop_in {

// Like ORTCHAR_T, this has UTF-16 on Windows. A std::filesystem::path takes it as it is.
using PathView = std::basic_string_view<std::filesystem::path::value_type>;

// Returns a handle for dlclose or FreeLibrary. Throws if the library does not load.
void* OpenLibrary(const std::filesystem::path& path);

// Returns null if there is no such function. Without a library, this searches the program.
void* FindFunction(void* library, const char* name);

std::tm LocalTime(std::time_t seconds);

}  // namespace tenon::drop_in
