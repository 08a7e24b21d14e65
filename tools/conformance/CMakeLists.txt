# The conformance kit, which generates small random models with expected outputs for `tenon verify`.
# suite.h is the entry point. It picks generators from generators.def, which build a case through
# draft.h, and oracle.h computes the expected outputs.
add_library(tenon_conformance STATIC
  draft.cc generate_classical.cc generate_elementwise.cc generate_fusions.cc generate_movement.cc
  generate_products.cc generate_quantized.cc generate_reductions.cc generate_sampling.cc
  generate_sequence_models.cc generate_sparse.cc generators.cc oracle.cc suite.cc write_onnx.cc)
target_link_libraries(tenon_conformance PRIVATE tenon::tenon tenon_onnx_proto tenon_reduction)
tenon_optimize(tenon_conformance -O1)
tenon_compile_together(tenon_conformance)
