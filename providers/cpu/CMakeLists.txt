# Each folder holds one family of operators, and has three kinds of sources:
#
# - Kernel sources, which the last column of kernels.def names. A reduced build compiles one only if
#   it keeps a line that names it.
# - Helpers, which are all the others. A reduced build compiles a helper only if the first header
#   that the helper includes is also included by a source that the build compiles.
# - Among the helpers, vector code in files that end in _simd.cc. Highway includes such a file again
#   for every instruction set, so it must be a translation unit of its own.

set(sources ${CMAKE_CURRENT_SOURCE_DIR}/provider.cc)
tenon_table_sources(sources providers/cpu/kernels.def providers/cpu)
tenon_table_sources(sources contrib_ops/cpu/kernels.def contrib_ops/cpu)
# This reads the whole table, so that a kernel that a reduced build drops is not taken for a helper.
file(STRINGS kernels.def kernel_sources REGEX "^KERNEL\\(")
list(TRANSFORM kernel_sources REPLACE "^.*, ([a-z_/]+)\\)$" "\\1.cc")
file(GLOB helpers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cc)
list(REMOVE_ITEM helpers ${kernel_sources})
tenon_add_helpers(sources settings.cc ${helpers})

tenon_add_provider(cpu ${sources})
target_link_libraries(tenon_cpu PRIVATE tenon_highway_headers tenon_abseil_headers)
# Integer arithmetic in ONNX wraps around, and no kernel reads errno or the flags of floating-point
# exceptions. Without the last option, the compiler would not vectorize a loop that compares floats.
target_compile_options(tenon_cpu PRIVATE -fwrapv -fno-math-errno -fno-trapping-math)
target_compile_definitions(tenon_cpu PRIVATE TENON_INT16_MATH=$<BOOL:${TENON_INT16_MATH}>)
# Clang warns of each loop that it was allowed to vectorize, but did not.
target_compile_options(tenon_cpu PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
if(TENON_SANITIZE STREQUAL "address")
  # Reporting each comparison to the fuzzer would slow the inner loops several times.
  target_compile_options(tenon_cpu PRIVATE -fno-sanitize-coverage=trace-cmp)
endif()
if(WIN32)  # <windows.h> defines macros with everyday names.
  set_source_files_properties(text/letter_case.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
set_source_files_properties(settings.cc PROPERTIES COMPILE_OPTIONS $<${tenon_optimized}:-Os>)
# Quantized results must not depend on whether the instruction set has a fused multiply-add.
set(uncontracted quantize/integer_panel_simd.cc quantize/quantize_bytes_simd.cc)
# A sum of squares must not depend on whether it is in a whole vector or in the remainder.
list(APPEND uncontracted reduce/folds_simd.cc)
set_source_files_properties(${uncontracted} PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
if(TENON_OPS_CONFIG)
  if(NOT TENON_PORT)
    target_precompile_headers(tenon_cpu PRIVATE <algorithm> <cmath> <numeric> <tenon/provider.hpp>)
  endif()
  set_source_files_properties(settings.cc ${uncontracted} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  # These run once, or only plan work whose loops are in other files.
  set_source_files_properties(
    provider.cc common/copy.cc common/processor.cc conv/bands.cc conv/chained_convs.cc
    conv/conv_chain.cc conv/conv_plan.cc conv/convolution.cc elementwise/extended_chain.cc
    elementwise/joined_programs.cc matmul/lowered_matmul.cc matmul/weights.cc movement/copies.cc
    movement/indexing.cc
    PROPERTIES COMPILE_OPTIONS $<${tenon_optimized}:-Os> SKIP_PRECOMPILE_HEADERS ON)
  # These mostly call vector code too. The loops that they have are still vectorized.
  set_source_files_properties(
    conv/depthwise.cc conv/tap_by_tap.cc conv/window_rows.cc conv/window_spans.cc conv/winograd.cc
    conv/winograd_lines.cc conv/winograd_squares.cc matmul/linear.cc matmul/matmul.cc pool/pool.cc
    PROPERTIES COMPILE_OPTIONS "$<${tenon_optimized}:-O2>;$<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>"
    SKIP_PRECOMPILE_HEADERS ON)
else()
  list(FILTER helpers INCLUDE REGEX "_simd[.]cc$")
  set_source_files_properties(${helpers} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  tenon_compile_together(tenon_cpu JOIN generate pool recurrent signal text)
  # GCC would otherwise stop inlining once a large unit had grown by 40%.
  target_compile_options(tenon_cpu PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=large-unit-insns=1000000>)
endif()

if(${CMAKE_CURRENT_SOURCE_DIR}/text/regex.cc IN_LIST sources AND TENON_PORT_SOURCES)
  target_link_libraries(tenon_cpu PRIVATE tenon_pcre2)
elseif(${CMAKE_CURRENT_SOURCE_DIR}/text/regex.cc IN_LIST sources)
  find_library(TENON_PCRE2_LIBRARY pcre2-8 REQUIRED)
  find_path(TENON_PCRE2_INCLUDE_DIR pcre2.h REQUIRED)
  target_include_directories(tenon_cpu SYSTEM PRIVATE ${TENON_PCRE2_INCLUDE_DIR})
  tenon_provider_links(cpu ${TENON_PCRE2_LIBRARY})
endif()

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
foreach(isa baseline avx2 avx512)
  string(TOUPPER ${isa} name)
  target_compile_definitions(tenon_cpu PRIVATE "TENON_KEEPS_${name}=$<IN_LIST:${isa},${isas}>")
endforeach()
if(isas STREQUAL "baseline")
  target_compile_definitions(tenon_cpu PRIVATE HWY_COMPILE_ONLY_STATIC)
else()
  # Float code gains nothing from these targets of Highway.
  set(disabled "HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2")
  if(NOT "avx2" IN_LIST isas)
    string(APPEND disabled "|HWY_AVX2")
  endif()
  if(NOT "avx512" IN_LIST isas)
    string(APPEND disabled "|HWY_AVX3")
  endif()
  target_compile_definitions(tenon_cpu PRIVATE "HWY_DISABLED_TARGETS=(${disabled})")
endif()
