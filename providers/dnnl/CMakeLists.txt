# Builds the oneDNN provider, or tells the parent folder in `absence` why it cannot be built.

include(Dnnl.cmake)
if(dnnl_absence)
  set(absence "${dnnl_absence}" PARENT_SCOPE)
  return()
endif()
message(STATUS "The dnnl provider uses ${dnnl_library}")
# Lets a reduced build find the same oneDNN.
set_property(GLOBAL APPEND_STRING PROPERTY tenon_provider_hints "\
  if(EXISTS [[${dnnl_DIR}]])
    set(dnnl_DIR [[${dnnl_DIR}]] CACHE PATH \"\")
  endif()
")

set(sources)
tenon_table_sources(sources providers/dnnl/kernels.def providers/dnnl/operators)
tenon_add_helpers(sources host/rows.cc host/scatter.cc primitives/exact.cc primitives/joins.cc
                  primitives/products.cc primitives/reductions.cc primitives/windows.cc)
tenon_add_provider(dnnl ${sources}
  engine.cc
  host/elements.cc
  plan/bounds.cc
  plan/builder.cc
  plan/layout.cc
  plan/plan.cc
  plan/pointwise.cc
  plan/selection.cc
  provider.cc
  subgraph.cc
  $<IF:$<STREQUAL:${dnnl_threads},OMP>,threads_openmp.cc,threads_pool.cc>
  trial.cc)
target_include_directories(tenon_dnnl SYSTEM PRIVATE ${dnnl_include_dirs})
# oneDNN does the arithmetic, so only the loops in host/ need full optimization.
tenon_optimize(tenon_dnnl -O1)
set_source_files_properties(host/elements.cc host/rows.cc PROPERTIES
                            COMPILE_OPTIONS "$<${tenon_optimized}:-O3;-fno-trapping-math>")
tenon_provider_links(dnnl ${dnnl_library})
if(dnnl_threads STREQUAL "OMP")
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  list(GET OpenMP_CXX_LIBRARIES 0 openmp_library)
  tenon_provider_links(dnnl ${openmp_library})
endif()
if(TENON_DNNL_SOURCE)
  add_dependencies(tenon_dnnl external_dnnl)
endif()
tenon_compile_together(tenon_dnnl)
include(Portable.cmake)
