find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)

if(TENON_BUILD_CLI)
  find_package(CLI11 CONFIG REQUIRED)
  find_package(nlohmann_json CONFIG REQUIRED)
endif()

# Python is also how ONNX's schema is found, unless TENON_ONNX_PROTO names it.
if(TENON_BUILD_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(nanobind CONFIG REQUIRED HINTS ${Python_SITELIB}/nanobind/cmake)
else()
  find_package(Python COMPONENTS Interpreter)
endif()
find_file(TENON_ONNX_PROTO onnx-ml.proto HINTS ${Python_SITELIB} PATH_SUFFIXES onnx REQUIRED
          DOC "ONNX's onnx-ml.proto")

if(TENON_BUILD_TESTS)
  find_package(GTest CONFIG REQUIRED)
endif()

# The parts of Abseil that need no library. Its own targets would link some all the same.
add_library(tenon_abseil_headers INTERFACE)
target_include_directories(tenon_abseil_headers SYSTEM INTERFACE
                           $<TARGET_PROPERTY:absl::config,INTERFACE_INCLUDE_DIRECTORIES>)
