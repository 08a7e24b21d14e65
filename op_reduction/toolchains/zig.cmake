# Zig's distribution of Clang, which brings the C and C++ libraries of its targets. The including file
# sets tenon_zig_target.

include(${CMAKE_CURRENT_LIST_DIR}/fetched.cmake)
tenon_find_fetched(TENON_PORT_SOURCES ${TENON_PORT} sources)
tenon_find_fetched(tenon_port_compiler ${TENON_PORT} compiler)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_C_COMPILER ${tenon_port_compiler}/zig-cc)
set(CMAKE_CXX_COMPILER ${tenon_port_compiler}/zig-c++)
set(CMAKE_AR ${tenon_port_compiler}/zig-ar)
set(CMAKE_RANLIB ${tenon_port_compiler}/zig-ranlib)
set(CMAKE_RC_COMPILER ${tenon_port_compiler}/zig-rc)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)

# Zig turns off each feature that the baseline lacks, and a function for AVX-512 would not turn on the
# wide registers again. Zig also adds debug information unless it is told not to.
foreach(language C CXX)
  set(CMAKE_${language}_FLAGS_INIT "-target ${tenon_zig_target} -mcpu=baseline+evex512 -g0")
endforeach()
# The linker strips, since this machine's own tool may not know the format.
set(CMAKE_STRIP "" CACHE FILEPATH "")
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-s -Wl,--gc-sections")
endforeach()
