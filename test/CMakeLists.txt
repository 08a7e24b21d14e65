include(GoogleTest)

# Providers that exist only to be tested. They stay out of lib/, where they would be found by name.
set(plugins ${CMAKE_CURRENT_BINARY_DIR}/plugins)
foreach(source caching.cc device.cc faulty.cc integer.cc lowering.cc picky.cc plain.c vintage.c)
  cmake_path(GET source STEM name)
  tenon_add_provider(${name} providers/plugins/${source})
  set_target_properties(tenon_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${plugins})
endforeach()

add_executable(tenon_tests
  core/api/abi_test.cc
  core/api/concurrency_test.cc
  core/api/providers_test.cc
  core/api/session_test.cc
  core/api/threads_test.cc
  core/base/memory_pool_test.cc
  core/base/process_test.cc
  core/base/scheduler_test.cc
  core/compiler/patch_test.cc
  providers/subgraph_test.cc)
target_link_libraries(tenon_tests PRIVATE tenon::tenon tenon_compiler GTest::gmock GTest::gtest_main)
set(models ${CMAKE_CURRENT_BINARY_DIR}/models)
add_custom_command(
  OUTPUT ${models}/chain.onnx
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/core/api/write_models.py ${models}
  DEPENDS core/api/write_models.py)
add_custom_target(tenon_test_models DEPENDS ${models}/chain.onnx)

# A program of its own, since it replaces malloc.
add_executable(allocation_tests core/api/allocation_test.cc core/api/failing_heap.cc)
target_link_libraries(allocation_tests PRIVATE tenon::tenon tenon_sources GTest::gtest_main)

# This one links neither the compiler nor libtenon.
add_executable(executor_tests core/executor/executor_test.cc)
target_link_libraries(executor_tests PRIVATE tenon_executor GTest::gmock GTest::gtest_main)
add_dependencies(executor_tests tenon_cpu)

foreach(program tenon_tests allocation_tests executor_tests)
  target_compile_definitions(${program} PRIVATE MODELS="${models}" PLUGINS="${plugins}")
  tenon_optimize(${program} -O1)
  tenon_compile_together(${program})
  add_dependencies(${program} tenon_device tenon_plain tenon_test_models)
  gtest_discover_tests(${program} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                       PROPERTIES ENVIRONMENT TENON_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache)
endforeach()

add_subdirectory(fuzz)
add_subdirectory(release)
if(TARGET tenon_drop_in)
  add_subdirectory(drop_in)
endif()

add_executable(c_api_test core/api/c_api_test.c)
target_link_libraries(c_api_test PRIVATE tenon::tenon)
set_target_properties(c_api_test tenon_plain PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
set(digits_model ${PROJECT_SOURCE_DIR}/examples/digits/digits.onnx)
add_test(NAME c_api COMMAND c_api_test ${digits_model})

# Built by op_reduction/parent_test.py. This gives the linters its compile command.
add_library(parent_program OBJECT EXCLUDE_FROM_ALL op_reduction/parent/main.cc)
target_link_libraries(parent_program PRIVATE tenon_headers)

# The dnnl provider has this file only with an OpenMP oneDNN.
if(TARGET tenon_dnnl)
  add_library(dnnl_openmp OBJECT ${PROJECT_SOURCE_DIR}/providers/dnnl/threads_openmp.cc)
  target_include_directories(dnnl_openmp SYSTEM PRIVATE $<TARGET_PROPERTY:tenon_dnnl,INCLUDE_DIRECTORIES>)
  target_link_libraries(dnnl_openmp PRIVATE tenon_headers tenon_sources)
endif()

if(TARGET tenon_opencl)
  add_library(poor_driver MODULE providers/opencl/poor_driver.cc)
  target_include_directories(poor_driver SYSTEM PRIVATE ${OpenCL_INCLUDE_DIR})
  target_link_libraries(poor_driver PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(poor_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${plugins})
endif()

add_test(NAME examples/digits COMMAND digits ${digits_model})
set_tests_properties(examples/digits PROPERTIES PASS_REGULAR_EXPRESSION "This is a 3")

file(GLOB_RECURSE suites RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *_test.py)
set(environment TENON_BUILD=${PROJECT_BINARY_DIR} PYTHONPATH=${PROJECT_BINARY_DIR}/python
                TENON_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache)
if(TENON_SANITIZE STREQUAL "address")
  # Python does not load libstdc++ by itself, and leaks. The C++ tests and the fuzzers check for leaks.
  list(APPEND environment ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
                          "LD_PRELOAD=${tenon_sanitizer_runtime} libstdc++.so.6")
  # A caller's own choice of markers comes later, and so wins.
  set(markers "PYTEST_ADDOPTS=string_prepend:-m 'not large and not exhaustive' ")
endif()
foreach(suite IN LISTS suites)
  add_test(NAME ${suite} COMMAND Python::Interpreter -m pytest --quiet ${suite}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  # pytest exits with 5 if a marker leaves out all of a file's tests.
  set_tests_properties(${suite} PROPERTIES ENVIRONMENT "${environment}"
                       ENVIRONMENT_MODIFICATION "${markers}" SKIP_RETURN_CODE 5)
endforeach()
# Without their times from an earlier run, ctest would start these long ones last.
set_tests_properties(op_reduction/build_test.py providers/opencl/backend_cases_test.py
                     providers/opencl/conformance_test.py PROPERTIES COST 500)
set_tests_properties(backend_test.py differential/differential_test.py fuzz/fuzz_test.py
                     providers/dnnl/conformance_test.py PROPERTIES COST 50)
# These compile Tenon again, on all processors.
set_tests_properties(op_reduction/build_test.py op_reduction/parent_test.py
                     PROPERTIES RESOURCE_LOCK compiler)
