set(sources ${CMAKE_CURRENT_SOURCE_DIR}/provider.cc)
tenon_table_sources(sources providers/cpu/kernels.def providers/cpu/kernels)
tenon_table_sources(sources contrib_ops/cpu/kernels.def contrib_ops/cpu)
tenon_add_helpers(sources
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
  settings.cc
  simd/activation.cc
  simd/arithmetic.cc
  simd/channelwise.cc
  simd/gemm_panel.cc
  simd/normalize.cc
  simd/softmax.cc
  simd/transpose.cc
  simd/winograd_tile.cc)

tenon_add_provider(cpu ${sources})
target_link_libraries(tenon_cpu PRIVATE tenon_highway_headers tenon_abseil_headers)
# ONNX's integers wrap around, and nothing reads errno.
target_compile_options(tenon_cpu PRIVATE -fwrapv -fno-math-errno)
set_source_files_properties(settings.cc PROPERTIES COMPILE_OPTIONS $<${tenon_optimized}:-Os>)

set(known baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND known avx2 avx512)
endif()
set(isas ${known})
if(TENON_ISAS)
  set(isas ${TENON_ISAS})
endif()
foreach(isa IN LISTS isas)
  if(NOT isa IN_LIST known)
    list(JOIN known ", " known)
    message(FATAL_ERROR "${CMAKE_SYSTEM_PROCESSOR} has no instruction set ${isa}, only: ${known}")
  endif()
endforeach()
target_compile_definitions(tenon_cpu PRIVATE "TENON_KEEPS_BASELINE=$<IN_LIST:baseline,${isas}>")
if(isas STREQUAL "baseline")
  target_compile_definitions(tenon_cpu PRIVATE HWY_COMPILE_ONLY_STATIC)
else()
  # Float code gains nothing from these.
  set(disabled "HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2")
  if(NOT "avx2" IN_LIST isas)
    string(APPEND disabled "|HWY_AVX2")
  endif()
  if(NOT "avx512" IN_LIST isas)
    string(APPEND disabled "|HWY_AVX3")
  endif()
  target_compile_definitions(tenon_cpu PRIVATE "HWY_DISABLED_TARGETS=(${disabled})")
endif()
