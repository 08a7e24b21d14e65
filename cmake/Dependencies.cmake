find_package(Threads REQUIRED)

# pip has no way to install C++ libraries. So unless the caller has them, its build fetches them.
if(SKBUILD)
  find_path(TENON_HIGHWAY_HEADER hwy/highway.h NO_CACHE NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH)
  if(NOT TENON_HIGHWAY_HEADER)
    execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH
                            bash ${PROJECT_SOURCE_DIR}/op_reduction/toolchains/tools.sh fetch libraries
                    OUTPUT_VARIABLE fetched OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    list(PREPEND CMAKE_PREFIX_PATH ${fetched})
    list(APPEND CMAKE_INCLUDE_PATH ${fetched}/onnxruntime/include ${fetched}/lib/python3.11/site-packages)
  endif()
endif()

if(TENON_PORT_SOURCES)
  include(${CMAKE_CURRENT_LIST_DIR}/LibrariesFromSource.cmake)
else()
  include(${CMAKE_CURRENT_LIST_DIR}/PackagedLibraries.cmake)
endif()

if(TENON_BUILD_CLI)
  find_package(CLI11 CONFIG REQUIRED)
  find_library(TENON_MINIZ_LIBRARY miniz REQUIRED)
  find_path(TENON_MINIZ_INCLUDE_DIR miniz.h PATH_SUFFIXES miniz REQUIRED)
endif()
if(TENON_BUILD_CLI OR TENON_OPS_CONFIG OR TENON_BUILD_TESTS)
  find_package(nlohmann_json CONFIG REQUIRED)
endif()
if(TENON_BUILD_DROP_IN)
  find_package(nlohmann_json CONFIG QUIET)
  find_path(TENON_ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h
            PATH_SUFFIXES onnxruntime onnxruntime/core/session DOC "ONNX Runtime's C headers")
endif()

# Python is also how ONNX's schema is found, unless TENON_ONNX_PROTO names it.
if(TENON_BUILD_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
               ${SKBUILD_SABI_COMPONENT})
  find_package(nanobind CONFIG REQUIRED HINTS ${Python_SITELIB}/nanobind/cmake)
elseif(NOT TENON_ONNX_PROTO)
  find_package(Python COMPONENTS Interpreter)
endif()
find_file(TENON_ONNX_PROTO onnx-ml.proto HINTS ${Python_SITELIB} PATH_SUFFIXES onnx REQUIRED
          DOC "ONNX's onnx-ml.proto")

if(TENON_BUILD_TESTS AND NOT TENON_STANDALONE)
  find_package(GTest CONFIG REQUIRED)
endif()

# The parts of Abseil and Highway that need no library. Their own targets would link some.
add_library(tenon_abseil_headers INTERFACE)
target_include_directories(tenon_abseil_headers SYSTEM INTERFACE ${abseil_include_folder})
add_library(tenon_highway_headers INTERFACE)
target_include_directories(tenon_highway_headers SYSTEM INTERFACE ${highway_include_folder})
target_compile_definitions(tenon_highway_headers INTERFACE HWY_HEADER_ONLY)
