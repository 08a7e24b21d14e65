if(TARGET tenon_opencl)
  set(device ${PROJECT_SOURCE_DIR}/providers/opencl/device)
  add_executable(tenon-sgemm sgemm.cc ${device}/api.cc ${device}/discovery.cc)
  target_include_directories(tenon-sgemm SYSTEM PRIVATE ${OpenCL_INCLUDE_DIR})
  target_link_libraries(tenon-sgemm PRIVATE tenon::tenon tenon_conformance tenon_sources
                        ${OpenCL_LIBRARY} ${CMAKE_DL_LIBS})
  tenon_optimize(tenon-sgemm -O1)
endif()
