tenon_add_proto(tenon_onnx_proto ${TENON_ONNX_PROTO})

# The core is two static libraries. tenon_executor runs plans, and has base/, schema/, host/ and plan/
# too. tenon_compiler makes plans. The C API joins them, and the tests and the command reach into both.
#
# The core does no arithmetic, so it is compiled for size. Only the code that runs for each step gets
# -O2, and the rest of tenon_executor is in tenon_setup.
tenon_table_sources(hosted core/schema/operators.def core/executor/hosted HOSTED)
tenon_add_helpers(hosted executor/hosted/pieces.cc)
add_library(tenon_setup OBJECT
  ${hosted}
  base/attribute_list.cc
  base/compound_tensors.cc
  base/errors.cc
  base/platform/files.cc
  base/platform/pages.cc
  base/platform/process.cc
  base/platform/shared_library.cc
  executor/concat_places.cc
  executor/executor.cc
  executor/program.cc
  executor/result_pool.cc
  host/call.cc
  host/compile_cache.cc
  host/provider.cc
  host/provider_library.cc
  host/providers.cc
  host/runtime.cc
  plan/plan.cc
  schema/operation.cc
  schema/reduced_config.cc
  schema/schema.cc
  schema/signature.cc)
target_link_libraries(tenon_setup PRIVATE tenon_headers tenon_sources tenon_abseil_headers)
tenon_optimize(tenon_setup -Os)
tenon_compile_together(tenon_setup JOIN base base/platform plan schema)

tenon_table_sources(shapes core/schema/operators.def core/schema/shapes OPERATOR)
tenon_table_sources(shapes contrib_ops/operators.def contrib_ops/shapes OPERATOR)
tenon_add_helpers(shapes schema/shapes/products.cc)
list(REMOVE_DUPLICATES shapes)
add_library(tenon_executor STATIC
  $<TARGET_OBJECTS:tenon_setup>
  ${shapes}
  base/memory_budget.cc
  base/memory_pool.cc
  base/scheduler.cc
  base/tensor.cc
  executor/frame.cc
  executor/frame_pool.cc
  executor/shapes.cc
  schema/shape_rule.cc)
target_link_libraries(tenon_executor PUBLIC tenon_headers tenon_sources tenon_abseil_headers
                      PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
tenon_optimize(tenon_executor -O2)
tenon_compile_together(tenon_executor MOST_FILES 24 JOIN base executor schema)
if(TENON_OPS_CONFIG)
  target_compile_options(tenon_executor PRIVATE
                         "$<$<CXX_COMPILER_ID:GNU>:-fno-align-functions;-fno-align-jumps;-fno-align-loops>")
endif()

tenon_table_sources(tabled core/compiler/rewrites/rewrites.def core/compiler/rewrites)
tenon_table_sources(tabled core/schema/operators.def core/compiler/composites COMPOSITE)
tenon_table_sources(tabled contrib_ops/operators.def contrib_ops/composites COMPOSITE)
add_library(tenon_compiler STATIC
  ${tabled}
  compiler/compile.cc
  compiler/composites/composite.cc
  compiler/composites/rank_switch.cc
  compiler/import/declarations.cc
  compiler/import/decoder.cc
  compiler/import/external_files.cc
  compiler/import/graph_reader.cc
  compiler/import/import.cc
  compiler/import/opsets.cc
  compiler/import/tensor_reader.cc
  compiler/ir/graph.cc
  compiler/ir/patch.cc
  compiler/passes/claim_nodes.cc
  compiler/passes/compact_weights.cc
  compiler/passes/fold_constants.cc
  compiler/passes/group_subgraphs.cc
  compiler/passes/infer.cc
  compiler/passes/infer_hosted.cc
  compiler/passes/infer_types.cc
  compiler/passes/insert_copies.cc
  compiler/passes/left_out.cc
  compiler/passes/propagate.cc
  compiler/passes/widen.cc
  compiler/rewrites/formula.cc
  compiler/rewrites/match.cc
  compiler/rewrites/rewrites.cc
  compiler/write_plan.cc)
target_link_libraries(tenon_compiler PUBLIC tenon_executor PRIVATE tenon_onnx_proto)
tenon_optimize(tenon_compiler -Os)
tenon_compile_together(tenon_compiler MOST_FILES 24 JOIN compiler compiler/ir compiler/passes)

# The cache of compiled code needs SHA-256. A cross build may have found the host's libmd.
find_library(TENON_MD_LIBRARY libmd.a)
find_path(TENON_MD_INCLUDE_DIR sha2.h)
set(has_libmd OFF)
if(TENON_MD_LIBRARY AND TENON_MD_INCLUDE_DIR)
  tenon_try_link(has_libmd ${TENON_MD_LIBRARY} SHA256Init)
endif()
set_property(SOURCE host/compile_cache.cc PROPERTY
             COMPILE_DEFINITIONS TENON_HAS_LIBMD=$<BOOL:${has_libmd}>)
if(has_libmd)
  set_property(SOURCE host/compile_cache.cc PROPERTY INCLUDE_DIRECTORIES ${TENON_MD_INCLUDE_DIR})
  target_link_libraries(tenon_executor PRIVATE ${TENON_MD_LIBRARY})
  set_property(GLOBAL PROPERTY tenon_libmd ${TENON_MD_LIBRARY})
else()
  message(STATUS "There is no static libmd for this target, so compiled code will not be cached")
endif()

add_library(tenon_api OBJECT
  api/description.cc api/open.cc api/run.cc api/runtimes.cc api/session.cc api/state.cc
  api/values.cc)
target_compile_definitions(tenon_api PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_api PRIVATE tenon_headers tenon_sources tenon_abseil_headers)
tenon_optimize(tenon_api -Os)
tenon_compile_together(tenon_api)

add_library(tenon SHARED)
add_library(tenon::tenon ALIAS tenon)
target_link_libraries(tenon PUBLIC tenon_headers PRIVATE tenon_api tenon_compiler)
_tenon_export_c_only(tenon)
# For a C program, a linker with a sysroot does not find libtenon's libstdc++ by itself.
list(JOIN CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES ":" folders)
target_link_options(tenon INTERFACE $<BUILD_INTERFACE:LINKER:-rpath-link,${folders}>)
if(NOT SKBUILD)
  set_target_properties(tenon PROPERTIES SOVERSION 1 VERSION 1.${PROJECT_VERSION})
endif()

install(DIRECTORY include/tenon DESTINATION include)
