# Finds or builds a CBLAS library. Sets cblas_kind to TENON_BLAS if that is given, and otherwise to
# the first of mkl, openblas and reference that is installed. Also sets cblas_library, cblas_header
# and cblas_include_dir.

set(TENON_BLAS "" CACHE STRING "mkl, openblas or reference; empty for the first that is found")
if(TENON_OPENBLAS_SOURCE)
  # The build runs on any processor. It starts no threads, but several threads may call it.
  tenon_build_library(openblas ${TENON_OPENBLAS_SOURCE} -DBUILD_SHARED_LIBS=ON -DBUILD_TESTING=OFF
    -DBUILD_WITHOUT_LAPACK=ON -DNOFORTRAN=ON -DDYNAMIC_ARCH=ON -DUSE_THREAD=OFF -DUSE_LOCKING=ON)
  set(cblas_kind openblas)
  set(cblas_library ${openblas_prefix}/lib/libopenblas.so)
  set(cblas_header cblas.h)
  set(cblas_include_dir ${openblas_prefix}/include/openblas)
  return()
endif()

set(mkl_files mkl.h mkl_rt)
set(openblas_files cblas.h openblas)
set(reference_files cblas.h cblas blas)
set(kinds mkl openblas reference)
if(TENON_BLAS)
  if(NOT TENON_BLAS IN_LIST kinds)
    message(FATAL_ERROR "TENON_BLAS is mkl, openblas or reference, not ${TENON_BLAS}")
  endif()
  set(kinds ${TENON_BLAS})
endif()

foreach(kind IN LISTS kinds)
  set(names ${${kind}_files})
  list(POP_FRONT names cblas_header)
  set(marker ${cblas_header})
  if(kind STREQUAL "openblas")
    set(marker openblas_config.h)  # Other libraries have a cblas.h too.
  endif()
  set(hints HINTS ${TENON_BLAS_ROOT} $ENV{MKLROOT})
  find_library(TENON_${kind}_LIBRARY NAMES ${names} ${hints} PATH_SUFFIXES lib)
  find_path(TENON_${kind}_INCLUDE_DIR ${marker} ${hints} PATH_SUFFIXES include ${kind})
  set(cblas_library ${TENON_${kind}_LIBRARY})
  set(cblas_include_dir ${TENON_${kind}_INCLUDE_DIR})
  if(cblas_library AND cblas_include_dir)
    tenon_try_link(links ${cblas_library} cblas_sgemm)  # A plain BLAS may lack CBLAS.
    if(links)
      set(cblas_kind ${kind})
      return()
    endif()
  endif()
endforeach()
if(TENON_BLAS)
  message(FATAL_ERROR "TENON_BLAS is ${TENON_BLAS}, but its library or header is missing. "
                      "TENON_BLAS_ROOT or CMAKE_PREFIX_PATH can say where it is.")
endif()
