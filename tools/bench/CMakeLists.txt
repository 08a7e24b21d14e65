# The benchmarks that are written in C++. The others are Python scripts, which tools/dev runs.

if(TARGET tenon_opencl)
  set(device ${PROJECT_SOURCE_DIR}/providers/opencl/device)
  add_executable(tenon-sgemm sgemm.cc ${device}/api.cc ${device}/discovery.cc)
  target_include_directories(tenon-sgemm SYSTEM PRIVATE ${OpenCL_INCLUDE_DIR})
  target_link_libraries(tenon-sgemm PRIVATE tenon::tenon tenon_conformance tenon_sources
                        ${OpenCL_LIBRARY} ${CMAKE_DL_LIBS})
  tenon_optimize(tenon-sgemm -O1)
  add_dependencies(tenon-sgemm tenon_opencl)
endif()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_executable(tenon-peak peak.cc)
  target_link_libraries(tenon-peak PRIVATE tenon_sources)
  tenon_optimize(tenon-peak -O2)
  target_compile_options(tenon-peak PRIVATE -ffp-contract=fast)
endif()
