// The start of a program that also runs on Windows, where `main` would get its arguments in the
// system's code page. The program links entry.cc, and defines Main.

#pragma once

namespace tenon::cli {

// The arguments are in UTF-8.
int Main(int argc, char** argv);

}  // namespace tenon::cli
