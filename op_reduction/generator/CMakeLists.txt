# A project of its own, since it runs on the building machine while Tenon is being configured.
cmake_minimum_required(VERSION 3.25)
project(tenon_trim LANGUAGES CXX)

find_package(nlohmann_json CONFIG REQUIRED)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)

add_executable(tenon-trim
  main.cc tables.cc ../catalog.cc ../implied.cc ../read_config.cc ../read_types.cc
  ../text.cc ${root}/core/compiler/rewrites/formula.cc ${root}/core/schema/reduced_config.cc
  ${root}/core/schema/signature.cc)
set_target_properties(tenon-trim PROPERTIES
  CXX_STANDARD 20 CXX_SCAN_FOR_MODULES OFF UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 5
  UNITY_BUILD_RELOCATABLE ON RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}>)
target_include_directories(tenon-trim PRIVATE ${root} ${root}/core/include)
target_link_libraries(tenon-trim PRIVATE nlohmann_json::nlohmann_json)
