if(TENON_OPS_CONFIG AND NOT TENON_PORT)
  include(Products.cmake)
endif()
if(TENON_STANDALONE)
  # For `tenon reduce build --check`.
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "\n" emulator)
  file(WRITE ${PROJECT_BINARY_DIR}/emulator.txt "${emulator}")
  file(WRITE ${PROJECT_BINARY_DIR}/runner.txt "bin/tenon-run${CMAKE_EXECUTABLE_SUFFIX}")
endif()

if(TENON_BUILD_CLI)
  add_library(tenon_reduction STATIC
    analyze_model.cc analyze_plan.cc catalog.cc implied.cc read_config.cc read_types.cc text.cc)
  target_link_libraries(tenon_reduction PUBLIC tenon_compiler PRIVATE nlohmann_json::nlohmann_json)
  tenon_optimize(tenon_reduction -O1)
  tenon_compile_together(tenon_reduction)

  # What `tenon reduce build` compiles. The build tree has links in the same place.
  set(share ${PROJECT_BINARY_DIR}/share/tenon)
  file(MAKE_DIRECTORY ${share}/tools)
  foreach(part CMakeLists.txt LICENSE cmake contrib_ops core drop_in licenses op_reduction providers
               tools/cli web)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${part} ${share}/${part} SYMBOLIC)
    cmake_path(GET part PARENT_PATH folder)
    if(IS_DIRECTORY ${PROJECT_SOURCE_DIR}/${part})
      install(DIRECTORY ${PROJECT_SOURCE_DIR}/${part} DESTINATION share/tenon/${folder})
    else()
      install(FILES ${PROJECT_SOURCE_DIR}/${part} DESTINATION share/tenon)
    endif()
  endforeach()
  get_property(provider_hints GLOBAL PROPERTY tenon_provider_hints)
  configure_file(built_with.cmake.in ${share}/built_with.cmake @ONLY)
  file(COPY_FILE ${TENON_ONNX_PROTO} ${share}/onnx-ml.proto ONLY_IF_DIFFERENT)
  install(FILES ${share}/built_with.cmake ${share}/onnx-ml.proto DESTINATION share/tenon)
endif()

# A reduced build makes its own. This one is for the tests and the linters.
if(TENON_BUILD_TESTS AND TENON_BUILD_CLI)
  add_executable(tenon-trim generator/main.cc generator/tables.cc)
  target_link_libraries(tenon-trim PRIVATE tenon_reduction)
endif()
