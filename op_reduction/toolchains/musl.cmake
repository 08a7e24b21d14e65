# Linux on x86-64 with musl. The program is static, so it runs in an empty container.

set(TENON_PORT musl)
set(TENON_ONLY_STATIC ON)
set(CMAKE_SYSTEM_NAME Linux)
set(tenon_zig_target x86_64-linux-musl)
include(${CMAKE_CURRENT_LIST_DIR}/zig.cmake)
# musl also gives this size to the stacks of threads, which would otherwise have only 128 kB.
string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT " -static -Wl,-z,stack-size=8388608")
