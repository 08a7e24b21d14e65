set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
cmake_path(GET TENON_ONNX_PROTO PARENT_PATH proto_folder)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/onnx-ml.upb.h ${generated}/onnx-ml.upb_minitable.c
  COMMAND protobuf::protoc -I${proto_folder} onnx-ml.proto
          --plugin=protoc-gen-upb=$<TARGET_FILE:protobuf::protoc-gen-upb>
          --plugin=protoc-gen-upb_minitable=$<TARGET_FILE:protobuf::protoc-gen-upb_minitable>
          --upb_out=${generated} --upb_minitable_out=${generated}
  DEPENDS ${TENON_ONNX_PROTO}
  COMMENT "Generating the ONNX reader")
add_library(tenon_onnx_proto STATIC ${generated}/onnx-ml.upb_minitable.c)
target_include_directories(tenon_onnx_proto SYSTEM PUBLIC ${generated})
target_link_libraries(tenon_onnx_proto PUBLIC protobuf::libupb)

tenon_table_sources(rules ${CMAKE_CURRENT_SOURCE_DIR}/ops/rules.def ops)
tenon_table_sources(rules ${PROJECT_SOURCE_DIR}/contrib_ops/rules.def ../contrib_ops/rules)

# Apart from the C API, so that tests can reach the parts.
add_library(tenon_core STATIC
  ${rules}
  graph/attribute_list.cc
  graph/bound_node.cc
  graph/graph.cc
  graph/tensor.cc
  import/declarations.cc
  import/graph_reader.cc
  import/import.cc
  import/sort_nodes.cc
  import/tensor_reader.cc
  ops/infer.cc
  ops/rule.cc
  ops/signature.cc
  optimize/channels_last.cc
  optimize/drop_no_ops.cc
  optimize/fix_reshape_target.cc
  optimize/fold_constants.cc
  optimize/fold_into_conv.cc
  optimize/fuse_activation.cc
  optimize/fuse_attention.cc
  optimize/fuse_epilogues.cc
  optimize/fuse_layer_norm.cc
  optimize/merge_transposes.cc
  optimize/pattern.cc
  optimize/simplify.cc
  platform/mapped_file.cc
  platform/pages.cc
  platform/process.cc
  platform/shared_library.cc
  runtime/c_error.cc
  runtime/call.cc
  runtime/claim_nodes.cc
  runtime/frame.cc
  runtime/group_subgraphs.cc
  runtime/insert_copies.cc
  runtime/memory_pool.cc
  runtime/program.cc
  runtime/provider.cc
  runtime/provider_library.cc
  runtime/runtime.cc
  runtime/session_load.cc
  runtime/session_run.cc
  runtime/thread_pool.cc)
target_include_directories(tenon_core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_core PUBLIC tenon_headers tenon_abseil_headers
                      PRIVATE tenon_onnx_proto Threads::Threads ${CMAKE_DL_LIBS})
# The core does no arithmetic, and -O3 only makes it larger.
target_compile_options(tenon_core PRIVATE $<$<CONFIG:Release>:-O2>)

add_library(tenon SHARED api/description.cc api/runtimes.cc api/sessions.cc api/values.cc)
add_library(tenon::tenon ALIAS tenon)
target_compile_definitions(tenon PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon PUBLIC tenon_headers PRIVATE tenon_core)
tenon_export_c_only(tenon)
# A linker with a sysroot does not find libtenon's own dependency through its run path.
target_link_options(tenon INTERFACE
  $<BUILD_INTERFACE:LINKER:-rpath-link,$<TARGET_FILE_DIR:utf8_range::utf8_range>>)
if(NOT SKBUILD)
  set_target_properties(tenon PROPERTIES SOVERSION 1)
endif()

tenon_install(tenon lib)
install(DIRECTORY include/tenon DESTINATION include)
tenon_bundle(utf8_range::utf8_range)
