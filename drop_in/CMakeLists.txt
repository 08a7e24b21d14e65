# libonnxruntime.so, which has ONNX Runtime's C API and runs models with Tenon.

set(header ${TENON_ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h)
set(api_version 0)
if(EXISTS ${header})
  file(STRINGS ${header} api_version REGEX "^#define ORT_API_VERSION")
  string(REGEX MATCH "[0-9]+" api_version "${api_version}")
endif()
if(api_version LESS 24 OR NOT nlohmann_json_FOUND)
  set(absence "it needs nlohmann_json, and the headers of ONNX Runtime 1.24 or later in TENON_ONNXRUNTIME_INCLUDE_DIR")
  if(TENON_STANDALONE)
    message(FATAL_ERROR "libonnxruntime.so cannot be built: ${absence}")
  endif()
  message(STATUS "libonnxruntime.so is left out: ${absence}")
  return()
endif()

include(Generate.cmake)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
tenon_list_slots(${header} ${generated}/slots.def OrtApi OrtCompileApi)
tenon_write_symbol_versions(${generated} ${tenon_peer_version})

add_library(tenon_drop_in SHARED
  api.cc async.cc binding.cc custom_op_provider.cc devices.cc environment.cc kernel_context.cc
  kernel_info.cc key_values.cc memory.cc metadata.cc profile.cc run.cc session.cc session_options.cc
  strings.cc system.cc type_info.cc values.cc)
target_include_directories(tenon_drop_in SYSTEM PRIVATE ${TENON_ONNXRUNTIME_INCLUDE_DIR} ${generated})
target_compile_definitions(tenon_drop_in PRIVATE TENON_PEER_VERSION="${tenon_peer_version}")
target_link_libraries(tenon_drop_in PRIVATE
                      tenon_sources nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
# A standalone build's library is one file, which has Tenon inside.
if(TARGET tenon::static)
  target_link_libraries(tenon_drop_in PRIVATE tenon::static)
elseif(TENON_STANDALONE)
  tenon_link_whole(tenon_drop_in)
else()
  target_link_libraries(tenon_drop_in PRIVATE tenon::tenon)
endif()
if(WIN32)
  target_sources(tenon_drop_in PRIVATE onnxruntime.def)
  set_property(SOURCE system.cc PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
else()
  target_link_options(tenon_drop_in PRIVATE LINKER:--version-script=${generated}/versions.map)
endif()
# Not tenon_optimize: its link-time optimization drops the functions that api.cc names in .symver.
target_compile_options(tenon_drop_in PRIVATE $<${tenon_optimized}:-Os>)
tenon_compile_together(tenon_drop_in MOST_FILES 24)
add_dependencies(tenon_drop_in tenon_all_providers)

# The library has a folder to itself, so that installing Tenon replaces nothing.
set_target_properties(tenon_drop_in PROPERTIES
  OUTPUT_NAME onnxruntime LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/onnxruntime)
if(WIN32)
  set_target_properties(tenon_drop_in PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/onnxruntime)
  install(FILES $<TARGET_FILE:tenon_drop_in> $<TARGET_LINKER_FILE:tenon_drop_in> DESTINATION lib/onnxruntime)
elseif(SKBUILD)
  # A wheel cannot hold links, so it has only the name that programs search for.
  set_target_properties(tenon_drop_in PROPERTIES NO_SONAME ON INSTALL_RPATH "$ORIGIN/../../../lib")
  target_link_options(tenon_drop_in PRIVATE LINKER:-soname,libonnxruntime.so.1)
  tenon_install(tenon_drop_in stand_in/onnxruntime/capi)
else()
  set_target_properties(tenon_drop_in PROPERTIES
    SOVERSION 1 VERSION ${tenon_peer_version} INSTALL_RPATH "$ORIGIN/..")
  tenon_install(tenon_drop_in lib/onnxruntime)
endif()
