# Linux on aarch64, with Debian's g++-aarch64-linux-gnu.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
find_program(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
find_program(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
if(NOT CMAKE_C_COMPILER OR NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR "aarch64-linux-gnu-g++ is missing; Debian has it in g++-aarch64-linux-gnu")
endif()
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)

include(${CMAKE_CURRENT_LIST_DIR}/fetched.cmake)
tenon_find_fetched(TENON_PORT_SOURCES aarch64 sources)
