# Builds the generator for this machine, and has it write the trimmed tables.

block()
  set(configs)
  foreach(config IN LISTS TENON_OPS_CONFIG)
    cmake_path(ABSOLUTE_PATH config BASE_DIRECTORY ${CMAKE_SOURCE_DIR})
    list(APPEND configs ${config})
  endforeach()
  file(GLOB sources ${CMAKE_CURRENT_LIST_DIR}/*.cc ${CMAKE_CURRENT_LIST_DIR}/*.def
       ${CMAKE_CURRENT_LIST_DIR}/generator/*.cc)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${configs} ${sources})

  set(options -G ${CMAKE_GENERATOR} -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
              -Dnlohmann_json_DIR=${nlohmann_json_DIR})
  if(NOT CMAKE_CROSSCOMPILING)
    list(APPEND options -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER})
  elseif(TENON_HOST_CXX_COMPILER)
    list(APPEND options -DCMAKE_CXX_COMPILER=${TENON_HOST_CXX_COMPILER})
  endif()
  set(folder ${PROJECT_BINARY_DIR}/generator)
  cmake_host_system_information(RESULT jobs QUERY NUMBER_OF_LOGICAL_CORES)
  message(STATUS "Trimming Tenon's tables")
  execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=CMAKE_TOOLCHAIN_FILE
                          ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/generator -B ${folder} ${options}
                  OUTPUT_VARIABLE log ERROR_VARIABLE log RESULT_VARIABLE failed)
  if(NOT failed)
    execute_process(COMMAND ${CMAKE_COMMAND} --build ${folder} --parallel ${jobs}
                    OUTPUT_VARIABLE log ERROR_VARIABLE log RESULT_VARIABLE failed)
  endif()
  if(failed)
    message(FATAL_ERROR "Cannot build the generator of reduced builds:\n${log}")
  endif()

  set(mode)
  if(TENON_ONLY_PLANS)
    set(mode --only-plans)
  endif()
  execute_process(COMMAND ${folder}/tenon-trim ${mode} ${PROJECT_SOURCE_DIR} ${tenon_kept} ${configs}
                  ERROR_VARIABLE problem RESULT_VARIABLE failed)
  if(failed)
    # The space keeps CMake from wrapping the line.
    message(FATAL_ERROR " ${problem}")
  endif()
endblock()

target_compile_definitions(tenon_sources INTERFACE TENON_NARROWED_TYPES="kept/narrowed_types.def")
# The rest is for GNU's libraries and linkers. libc++'s std::function::target needs type information.
if(TENON_PORT)
  return()
endif()
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
# The cold part of a function would need its own unwind table.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-reorder-blocks-and-partition>)
add_link_options(LINKER:--hash-style=gnu "$<$<CXX_COMPILER_ID:GNU>:-flto;-flto-partition=one>")
# Exceptions need to unwind only at calls. Calls into the system's libraries need no stubs.
add_compile_options(-fno-asynchronous-unwind-tables -fno-plt)
add_link_options(-fno-asynchronous-unwind-tables)
add_link_options(-T${CMAKE_CURRENT_LIST_DIR}/without_notes.ld)
# upb's decoder calls its encoder, which has 12 kB, but only for map fields. ONNX's schema has none.
add_link_options(LINKER:--wrap=upb_Encode,--defsym=__wrap_upb_Encode=0)
# Giving the code pages of its own would pad a program by up to 8 kB.
add_link_options(LINKER:-z,noseparate-code)

# The static library is joined from machine code, so only tenon_optimize may turn link-time
# optimization on. That library could not hide GCC's unique symbols either.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
add_compile_options(-fno-lto)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-gnu-unique>)
endif()
