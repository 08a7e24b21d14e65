find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_path(TENON_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)  # Only the header is used.

if(TENON_BUILD_CLI)
  find_package(CLI11 CONFIG REQUIRED)
  find_library(TENON_MINIZ_LIBRARY miniz REQUIRED)
  find_path(TENON_MINIZ_INCLUDE_DIR miniz.h PATH_SUFFIXES miniz REQUIRED)
endif()
if(TENON_BUILD_CLI OR TENON_OPS_CONFIG)
  find_package(nlohmann_json CONFIG REQUIRED)
endif()
if(TENON_BUILD_DROP_IN)
  find_package(nlohmann_json CONFIG QUIET)
  find_path(TENON_ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h
            PATH_SUFFIXES onnxruntime onnxruntime/core/session DOC "ONNX Runtime's C headers")
endif()

# Python is also how ONNX's schema is found, unless TENON_ONNX_PROTO names it.
if(TENON_BUILD_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
               ${SKBUILD_SABI_COMPONENT})
  find_package(nanobind CONFIG REQUIRED HINTS ${Python_SITELIB}/nanobind/cmake)
else()
  find_package(Python COMPONENTS Interpreter)
endif()
find_file(TENON_ONNX_PROTO onnx-ml.proto HINTS ${Python_SITELIB} PATH_SUFFIXES onnx REQUIRED
          DOC "ONNX's onnx-ml.proto")

if(TENON_BUILD_TESTS)
  find_package(GTest CONFIG REQUIRED)
endif()

# The parts of Abseil and Highway that need no library. Their own targets would link some.
add_library(tenon_abseil_headers INTERFACE)
target_include_directories(tenon_abseil_headers SYSTEM INTERFACE
                           $<TARGET_PROPERTY:absl::config,INTERFACE_INCLUDE_DIRECTORIES>)
add_library(tenon_highway_headers INTERFACE)
target_include_directories(tenon_highway_headers SYSTEM INTERFACE
                           $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(tenon_highway_headers INTERFACE HWY_HEADER_ONLY)

# upb's generated code works only with the runtime of the same version.
if(NOT TENON_PROTOC_DIR)
  get_target_property(TENON_PROTOC_DIR protobuf::protoc LOCATION)
  cmake_path(GET TENON_PROTOC_DIR PARENT_PATH TENON_PROTOC_DIR)
endif()
execute_process(COMMAND ${TENON_PROTOC_DIR}/protoc --version OUTPUT_VARIABLE answer ERROR_QUIET)
string(REGEX MATCH "[0-9.]+" protoc_version "${answer}")
if(NOT protoc_version VERSION_EQUAL Protobuf_VERSION)
  message(FATAL_ERROR "Set TENON_PROTOC_DIR to a folder whose protoc runs on this machine and has "
                      "upb's version, ${Protobuf_VERSION}. ${TENON_PROTOC_DIR} is not one.")
endif()
