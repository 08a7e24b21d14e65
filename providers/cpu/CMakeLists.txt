tenon_table_sources(kernels ${CMAKE_CURRENT_SOURCE_DIR}/kernels.def kernels)
tenon_table_sources(kernels ${PROJECT_SOURCE_DIR}/contrib_ops/cpu/kernels.def ../../contrib_ops/cpu)

tenon_add_provider(cpu
  ${kernels}
  compute/depthwise_convolution.cc
  compute/direct_convolution.cc
  compute/elementwise.cc
  compute/epilogue.cc
  compute/gemm.cc
  compute/layout.cc
  compute/parallel.cc
  compute/strided.cc
  compute/window_spans.cc
  compute/winograd_convolution.cc
  provider.cc
  settings.cc
  simd/activation.cc
  simd/arithmetic.cc
  simd/channelwise.cc
  simd/gemm_panel.cc
  simd/normalize.cc
  simd/softmax.cc
  simd/transpose.cc
  simd/winograd_tile.cc)
target_include_directories(tenon_cpu PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_cpu PRIVATE hwy::hwy tenon_abseil_headers)
# ONNX's integers wrap around, and nothing reads errno.
target_compile_options(tenon_cpu PRIVATE -fwrapv -fno-math-errno)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Leaves the baseline, AVX2, AVX3 and AVX3_DL.
  target_compile_definitions(tenon_cpu PRIVATE
    "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2)")
else()
  target_compile_definitions(tenon_cpu PRIVATE HWY_COMPILE_ONLY_STATIC)
endif()

tenon_install(tenon_cpu lib)
tenon_bundle(hwy::hwy)
