# Windows 10 and later on x86-64. The binaries need only the system's own libraries.

set(TENON_PORT windows)
set(CMAKE_SYSTEM_NAME Windows)
set(tenon_zig_target x86_64-windows-gnu)
include(${CMAKE_CURRENT_LIST_DIR}/zig.cmake)
set(CMAKE_CROSSCOMPILING_EMULATOR env WINEDEBUG=-all wine)
