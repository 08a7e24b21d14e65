# The programs that `tools/dev test-port` runs on a target. A native build has them for the linters.

set(cli ${PROJECT_SOURCE_DIR}/tools/cli)
tenon_add_portable_program(run_cases run_cases.cc)
target_link_libraries(run_cases PRIVATE tenon::tenon)
if(NOT TENON_STANDALONE)
  set_target_properties(run_cases PROPERTIES EXCLUDE_FROM_ALL ON)
  add_library(wasm_platform OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/core/base/platform/wasm.cc)
  target_link_libraries(wasm_platform PRIVATE tenon_headers tenon_sources)
  return()
endif()

target_sources(run_cases PRIVATE ${cli}/common/made_up_inputs.cc ${cli}/common/tolerance.cc
               ${cli}/formats/containers.cc ${cli}/verify/guarded_run.cc ${cli}/verify/run_case.cc)
target_link_libraries(run_cases PRIVATE nlohmann_json::nlohmann_json tenon_container_proto)
set_target_properties(run_cases PROPERTIES UNITY_BUILD ON)
if(WIN32)
  tenon_add_provider(minimal ${PROJECT_SOURCE_DIR}/examples/minimal_provider/provider.cc)
  set_target_properties(tenon_minimal PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_executable(onnxruntime_client onnxruntime_client.c)
  target_include_directories(onnxruntime_client SYSTEM PRIVATE ${TENON_ONNXRUNTIME_INCLUDE_DIR})
  target_link_libraries(onnxruntime_client PRIVATE tenon_drop_in -municode)
endif()
