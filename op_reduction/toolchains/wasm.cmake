# 32-bit WebAssembly with SIMD and exceptions, by Emscripten.

set(TENON_PORT wasm)
set(TENON_ONLY_STATIC ON)
include(${CMAKE_CURRENT_LIST_DIR}/fetched.cmake)
tenon_find_fetched(TENON_PORT_SOURCES ${TENON_PORT} sources)
tenon_find_fetched(tenon_port_compiler ${TENON_PORT} compiler)
set(CMAKE_CROSSCOMPILING_EMULATOR ${tenon_port_compiler}/bin/node CACHE FILEPATH "")
file(GLOB emscripten ${tenon_port_compiler}/lib/emscripten-*/cmake/Modules/Platform/Emscripten.cmake)
include(${emscripten})

# The code is compiled once, with atomic instructions. It can then be linked with threads or without.
foreach(language C CXX)
  set(CMAKE_${language}_FLAGS_INIT "-msimd128 -matomics -mbulk-memory -fwasm-exceptions")
endforeach()
set(THREADS_PREFER_PTHREAD_FLAG OFF)
set(CMAKE_HAVE_LIBC_PTHREAD ON CACHE INTERNAL "")
string(JOIN " " CMAKE_EXE_LINKER_FLAGS_INIT
  -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -sSTACK_SIZE=4MB -sDEFAULT_PTHREAD_STACK_SIZE=1MB
  -Wno-pthreads-mem-growth -Wno-version-check)
