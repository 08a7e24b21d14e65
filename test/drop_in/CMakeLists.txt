# One program, which runs against Tenon's libonnxruntime.so and against the real one.

set(models ${CMAKE_CURRENT_BINARY_DIR}/models)
add_custom_command(
  OUTPUT ${models}/affine.onnx
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/write_models.py ${models}
  DEPENDS write_models.py)

add_library(custom_ops MODULE custom_ops.cc)
set_target_properties(custom_ops PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${plugins})

add_executable(drop_in_tests ${models}/affine.onnx
  custom_ops_test.cc environment_test.cc runs_test.cc sessions_test.cc values_test.cc)
target_compile_definitions(drop_in_tests PRIVATE ORT_MODELS="${models}"
                           CUSTOM_OPS="$<TARGET_FILE:custom_ops>")
target_link_libraries(drop_in_tests PRIVATE GTest::gmock GTest::gtest_main ${CMAKE_DL_LIBS})
tenon_compile_together(drop_in_tests)
add_dependencies(drop_in_tests custom_ops tenon_drop_in)
foreach(target custom_ops drop_in_tests)
  target_include_directories(${target} SYSTEM PRIVATE ${TENON_ONNXRUNTIME_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE tenon_sources)
  tenon_optimize(${target} -O0)
endforeach()

add_test(NAME drop_in/on_tenon COMMAND drop_in_tests)
set_tests_properties(drop_in/on_tenon PROPERTIES ENVIRONMENT ORT_LIBRARY=$<TARGET_FILE:tenon_drop_in>)

find_library(TENON_REAL_ONNXRUNTIME onnxruntime NO_DEFAULT_PATH
             PATHS ${TENON_ONNXRUNTIME_INCLUDE_DIR} PATH_SUFFIXES ../lib ../../lib ../../../../lib)
if(TENON_REAL_ONNXRUNTIME AND NOT TENON_SANITIZE)
  add_test(NAME drop_in/on_onnxruntime COMMAND drop_in_tests)
  set_tests_properties(drop_in/on_onnxruntime PROPERTIES
                       ENVIRONMENT "ORT_LIBRARY=${TENON_REAL_ONNXRUNTIME};ORT_DISABLE_TELEMETRY=1")
endif()
