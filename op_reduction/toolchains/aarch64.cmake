# Linux on aarch64, with Debian's g++-aarch64-linux-gnu and the libraries of aarch64.yml. Those are
# in target/ and host/ under $TENON_AARCH64, by default where `tenon reduce fetch` puts them.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
find_program(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
find_program(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
if(NOT CMAKE_C_COMPILER OR NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR "aarch64-linux-gnu-g++ is missing; Debian has it in g++-aarch64-linux-gnu")
endif()
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)

if(DEFINED ENV{TENON_AARCH64})
  set(tenon_aarch64 $ENV{TENON_AARCH64})
elseif(DEFINED ENV{XDG_CACHE_HOME})
  set(tenon_aarch64 $ENV{XDG_CACHE_HOME}/tenon/aarch64)
else()
  set(tenon_aarch64 $ENV{HOME}/.cache/tenon/aarch64)
endif()
if(NOT EXISTS ${tenon_aarch64}/target/lib/libupb.a OR NOT EXISTS ${tenon_aarch64}/host/bin/protoc)
  message(FATAL_ERROR
    "The libraries for aarch64 are missing. Run:\n tenon reduce fetch --toolchain aarch64")
endif()
list(PREPEND CMAKE_PREFIX_PATH ${tenon_aarch64}/target)
list(APPEND CMAKE_INCLUDE_PATH ${tenon_aarch64}/headers)
set(TENON_PROTOC_DIR ${tenon_aarch64}/host/bin)
