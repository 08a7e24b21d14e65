tenon_add_proto(tenon_onnx_proto ${TENON_ONNX_PROTO})

# Code for loading a model, and code that a run goes through only once, is compiled for size.
tenon_table_sources(tabled core/optimize/rewrites.def core/optimize)
tenon_table_sources(tabled core/ops/composites.def core/ops/composites)
tenon_table_sources(tabled contrib_ops/composites.def contrib_ops/composites)
tenon_table_sources(tabled core/ops/hosted.def core/ops/hosted)
tenon_table_sources(tabled core/ops/attributes.def "")
tenon_table_sources(tabled contrib_ops/attributes.def "")
tenon_add_helpers(tabled ops/hosted/loop_state.cc ops/hosted/pieces.cc optimize/pattern.cc)
add_library(tenon_loading OBJECT
  ${tabled}
  ${PROJECT_SOURCE_DIR}/op_reduction/config.cc
  graph/attribute_list.cc
  graph/bound_node.cc
  graph/compound_tensors.cc
  graph/graph.cc
  import/declarations.cc
  import/decoder.cc
  import/diagnose.cc
  import/external_files.cc
  import/graph_reader.cc
  import/import.cc
  import/opsets.cc
  import/sort_nodes.cc
  import/tensor_reader.cc
  ops/composite.cc
  ops/infer.cc
  ops/left_out.cc
  ops/parameters.cc
  ops/rank_switch.cc
  ops/signature.cc
  optimize/fold_constants.cc
  optimize/rewrites.cc
  optimize/simplify.cc
  optimize/widen.cc
  platform/mapped_file.cc
  platform/pages.cc
  platform/process.cc
  platform/replace_file.cc
  platform/shared_library.cc
  runtime/c_error.cc
  runtime/call.cc
  runtime/claim_nodes.cc
  runtime/claim_quantized.cc
  runtime/compile_cache.cc
  runtime/group_subgraphs.cc
  runtime/insert_copies.cc
  runtime/program.cc
  runtime/provider.cc
  runtime/provider_library.cc
  runtime/provider_search.cc
  runtime/result_pool.cc
  runtime/runtime.cc
  runtime/session_load.cc
  runtime/session_run.cc)
target_link_libraries(tenon_loading PRIVATE
                      tenon_headers tenon_sources tenon_abseil_headers tenon_onnx_proto)
tenon_optimize(tenon_loading -Os)
tenon_compile_together(tenon_loading)

# The core does no arithmetic, so -O3 would only make the rest larger. It stands apart from the C
# API so that tests and the command can reach its parts.
tenon_table_sources(rules core/ops/rules.def core/ops)
tenon_table_sources(rules contrib_ops/rules.def contrib_ops/rules)
tenon_add_helpers(rules ops/products.cc)
list(REMOVE_DUPLICATES rules)
add_library(tenon_core STATIC
  $<TARGET_OBJECTS:tenon_loading>
  ${rules}
  graph/memory_budget.cc
  graph/tensor.cc
  ops/rule.cc
  runtime/frame.cc
  runtime/frame_pool.cc
  runtime/memory_pool.cc
  runtime/thread_pool.cc)
target_link_libraries(tenon_core PUBLIC tenon_headers tenon_sources tenon_abseil_headers
                      PRIVATE tenon_onnx_proto Threads::Threads ${CMAKE_DL_LIBS})
tenon_optimize(tenon_core -O2)
tenon_compile_together(tenon_core)
if(TENON_OPS_CONFIG)
  target_compile_options(tenon_core PRIVATE
                         "$<$<CXX_COMPILER_ID:GNU>:-fno-align-functions;-fno-align-jumps;-fno-align-loops>")
endif()

# The cache of compiled code needs SHA-256. A cross build may have found the host's libmd.
find_library(TENON_MD_LIBRARY libmd.a)
find_path(TENON_MD_INCLUDE_DIR sha2.h)
set(has_libmd OFF)
if(TENON_MD_LIBRARY AND TENON_MD_INCLUDE_DIR)
  tenon_try_link(has_libmd ${TENON_MD_LIBRARY} SHA256Init)
endif()
set_property(SOURCE runtime/compile_cache.cc PROPERTY
             COMPILE_DEFINITIONS TENON_HAS_LIBMD=$<BOOL:${has_libmd}>)
if(has_libmd)
  set_property(SOURCE runtime/compile_cache.cc PROPERTY INCLUDE_DIRECTORIES ${TENON_MD_INCLUDE_DIR})
  target_link_libraries(tenon_core PRIVATE ${TENON_MD_LIBRARY})
  set_property(GLOBAL PROPERTY tenon_libmd ${TENON_MD_LIBRARY})
else()
  message(STATUS "There is no static libmd for this target, so compiled code will not be cached")
endif()

add_library(tenon_api OBJECT
  api/description.cc api/runs.cc api/runtimes.cc api/sessions.cc api/values.cc)
target_compile_definitions(tenon_api PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_api PRIVATE tenon_headers tenon_sources tenon_abseil_headers)
tenon_optimize(tenon_api -Os)
tenon_compile_together(tenon_api)

add_library(tenon SHARED)
add_library(tenon::tenon ALIAS tenon)
target_link_libraries(tenon PUBLIC tenon_headers PRIVATE tenon_api tenon_core)
_tenon_export_c_only(tenon)
target_link_options(tenon PRIVATE LINKER:--wrap=upb_Encode)  # See import/decoder.cc.
# For a C program, a linker with a sysroot does not find libtenon's libstdc++ by itself.
list(JOIN CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES ":" folders)
target_link_options(tenon INTERFACE $<BUILD_INTERFACE:LINKER:-rpath-link,${folders}>)
if(NOT SKBUILD)
  set_target_properties(tenon PROPERTIES SOVERSION 1 VERSION 1.${PROJECT_VERSION})
endif()

install(DIRECTORY include/tenon DESTINATION include)
