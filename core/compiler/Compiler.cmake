# The static library tenon_compiler. core/CMakeLists.txt includes this unless it is left out.

tenon_add_proto(tenon_onnx_proto ${TENON_ONNX_PROTO})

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
  compiler/passes/warn.cc
  compiler/passes/widen.cc
  compiler/rewrites/formula.cc
  compiler/rewrites/match.cc
  compiler/rewrites/rewrites.cc
  compiler/write_plan.cc)
target_link_libraries(tenon_compiler PUBLIC tenon_executor PRIVATE tenon_onnx_proto)
tenon_optimize(tenon_compiler -Os)
tenon_compile_together(tenon_compiler MOST_FILES 24 JOIN compiler compiler/ir compiler/passes)
