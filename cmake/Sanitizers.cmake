# `address` also checks for undefined behaviour, and counts coverage for the fuzzers.

if(NOT TENON_SANITIZE)
  return()
elseif(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "TENON_SANITIZE needs Clang")
elseif(TENON_SANITIZE STREQUAL "thread")
  set(flags -fsanitize=thread)
elseif(TENON_SANITIZE STREQUAL "address")
  set(flags -fsanitize=address,undefined -fno-sanitize=function,vptr -fno-sanitize-recover=all)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  # Python is not built with the sanitizer, so it preloads the runtime that all the rest shares.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                  OUTPUT_VARIABLE tenon_sanitizer_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  cmake_path(GET tenon_sanitizer_runtime PARENT_PATH folder)
  add_link_options(-shared-libsan LINKER:-rpath,${folder})
  # -fsanitize=fuzzer would put libstdc++ before that runtime, which must be loaded first.
  set(tenon_fuzzer_library ${folder}/libclang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR}.a)
else()
  message(FATAL_ERROR "TENON_SANITIZE is address or thread, not ${TENON_SANITIZE}")
endif()
add_compile_options(${flags} -O1 -gline-tables-only -fno-omit-frame-pointer)
add_link_options(${flags})

function(_tenon_shorten_the_build)
  # Only the fuzzers need speed.
  set(unoptimized allocation_tests digits executor_tests nanobind-static tenon_api tenon_cli tenon_conformance
                  tenon_python tenon_tests)
  if(TENON_SANITIZE STREQUAL "thread")
    list(APPEND unoptimized tenon_compiler tenon_cpu tenon_executor tenon_setup)
  endif()
  set_property(TARGET ${unoptimized} APPEND PROPERTY COMPILE_OPTIONS -O0)
endfunction()
cmake_language(DEFER CALL _tenon_shorten_the_build)
