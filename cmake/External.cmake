# tenon_build_library(NAME SOURCE ARG...) builds libNAME.so with CMake, from a folder or from the
# URL or path of an archive. It makes the target external_NAME, and sets NAME_prefix to the folder
# that will hold lib/ and include/.
function(tenon_build_library name source)
  set(prefix ${PROJECT_BINARY_DIR}/external/${name})
  if(NOT source MATCHES "^[a-z]+://")
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${CMAKE_SOURCE_DIR})
    if(NOT EXISTS ${source} OR (IS_DIRECTORY ${source} AND NOT EXISTS ${source}/CMakeLists.txt))
      message(FATAL_ERROR "Cannot build ${name}: ${source} is neither a URL, an archive, nor a "
                          "folder with a CMakeLists.txt")
    endif()
  endif()
  set(origin URL ${source} DOWNLOAD_EXTRACT_TIMESTAMP OFF TLS_VERIFY ON)
  if(IS_DIRECTORY ${source})
    set(origin SOURCE_DIR ${source})
  endif()
  set(tools -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER})
  if(CMAKE_TOOLCHAIN_FILE)
    set(tools -DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE})
  endif()
  include(ExternalProject)
  ExternalProject_Add(external_${name} ${origin}
    PREFIX ${prefix}
    CMAKE_ARGS ${tools} -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX=${prefix}
               -DCMAKE_INSTALL_LIBDIR=lib ${ARGN}
    BUILD_BYPRODUCTS ${prefix}/lib/lib${name}.so
    USES_TERMINAL_BUILD ON)
  set(${name}_prefix ${prefix} PARENT_SCOPE)
endfunction()
