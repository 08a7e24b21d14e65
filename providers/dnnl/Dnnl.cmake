# Finds or builds oneDNN. Sets dnnl_library, dnnl_include_dirs, dnnl_threads and dnnl_DIR. If there
# is no usable oneDNN, sets dnnl_absence to the reason.

if(NOT TENON_DNNL_GPU_RUNTIME MATCHES "^(none|ocl)$")
  message(FATAL_ERROR "TENON_DNNL_GPU_RUNTIME is none or ocl, not ${TENON_DNNL_GPU_RUNTIME}")
endif()
set(gpu_options -DONEDNN_GPU_RUNTIME=NONE)
if(TENON_DNNL_GPU_RUNTIME STREQUAL "ocl")
  find_package(OpenCL QUIET)
  if(NOT OpenCL_FOUND)
    message(FATAL_ERROR "TENON_DNNL_GPU_RUNTIME=ocl needs OpenCL's headers and its ICD loader, "
                        "which were not found")
  endif()
  set(gpu_options -DONEDNN_GPU_RUNTIME=OCL -DOpenCL_INCLUDE_DIR=${OpenCL_INCLUDE_DIR}
                  -DOpenCL_LIBRARY=${OpenCL_LIBRARY})
endif()

if(TENON_DNNL_SOURCE)
  tenon_build_library(dnnl ${TENON_DNNL_SOURCE} -DONEDNN_CPU_RUNTIME=THREADPOOL ${gpu_options}
    -DONEDNN_BUILD_EXAMPLES=OFF -DONEDNN_BUILD_GRAPH=OFF -DONEDNN_BUILD_TESTS=OFF)
  set(dnnl_library ${dnnl_prefix}/lib/libdnnl.so)
  set(dnnl_include_dirs ${dnnl_prefix}/include)
  set(dnnl_threads THREADPOOL)
  set(dnnl_DIR ${dnnl_prefix}/lib/cmake/dnnl)
  return()
endif()

find_package(dnnl 3.13 CONFIG QUIET)
if(TENON_DNNL_GPU_RUNTIME STREQUAL "ocl" AND NOT DNNL_GPU_RUNTIME STREQUAL "OCL")
  message(FATAL_ERROR "TENON_DNNL_GPU_RUNTIME is ocl, but no oneDNN with that runtime was found. "
                      "Set TENON_DNNL_SOURCE to a URL or folder of its sources to build one.")
endif()
if(NOT dnnl_FOUND)
  set(dnnl_absence "no oneDNN 3.13 or later was found")
elseif(NOT DNNL_CPU_RUNTIME MATCHES "^(THREADPOOL|OMP)$")
  set(dnnl_absence "oneDNN's CPU runtime is ${DNNL_CPU_RUNTIME}, not THREADPOOL or OMP")
else()
  get_target_property(dnnl_library DNNL::dnnl LOCATION)
  get_target_property(dnnl_include_dirs DNNL::dnnl INTERFACE_INCLUDE_DIRECTORIES)
  set(dnnl_threads ${DNNL_CPU_RUNTIME})
  tenon_try_link(links ${dnnl_library} dnnl_version)
  if(NOT links)
    set(dnnl_absence "${dnnl_library} does not link")
  endif()
endif()
