# Builds the BLAS provider, or tells the parent folder in `absence` why it cannot be built.

include(Cblas.cmake)
if(NOT cblas_kind)
  set(absence "no CBLAS was found" PARENT_SCOPE)
  return()
endif()
message(STATUS "The blas provider uses ${cblas_library}")
# Lets a reduced build find the same library.
cmake_path(GET cblas_library PARENT_PATH folder)
set_property(GLOBAL APPEND_STRING PROPERTY tenon_provider_hints "\
  if(EXISTS [[${cblas_library}]])
    set(TENON_BLAS ${cblas_kind} CACHE STRING \"\")
    set(TENON_BLAS_ROOT [[${folder};${cblas_include_dir}]] CACHE STRING \"\")
  endif()
")

set(sources provider.cc $<IF:$<STREQUAL:${cblas_kind},mkl>,mkl.cc,openblas.cc>)
tenon_table_sources(sources providers/blas/kernels.def providers/blas)
tenon_add_provider(blas ${sources})
if(TENON_OPENBLAS_SOURCE)
  add_dependencies(tenon_blas external_openblas)
endif()
target_include_directories(tenon_blas SYSTEM PRIVATE ${cblas_include_dir})
target_compile_definitions(tenon_blas PRIVATE "TENON_CBLAS_HEADER=<${cblas_header}>")
if(cblas_kind STREQUAL "mkl")
  # MKL is not bundled, because it loads its other libraries from its own folder.
  tenon_provider_links(blas ${cblas_library} IN_PLACE)
else()
  tenon_provider_links(blas ${cblas_library})
endif()
