# Two programs are built here. `tenon` has every subcommand. `tenon-run` only runs a model, and is
# the program that a reduced build installs.
#
#   main.cc, tenon_run.cc              the entry points
#   compile.cc, run.cc and others      subcommands that fit in one file
#   bench/ compare/ inspect/           the larger subcommands
#   reduce/ verify/
#   formats/                           .npy, .npz, and ONNX's sequences and optionals
#   common/                            what several commands use

# tenon_cli_unity_group(GROUP SOURCE...) puts the sources into one translation unit. By itself,
# tenon_compile_together would make a unit for each of these small folders, and each unit spends
# seconds on its headers. Private names must be unique within a group, not only within a folder.
function(tenon_cli_unity_group group)
  set_property(SOURCE ${ARGN} PROPERTY UNITY_GROUP ${group})
endfunction()

# The code that both programs link. Whatever is added here may grow every reduced build.
set(shared_sources
  common/elements.cc common/files.cc common/inputs.cc common/outputs.cc formats/npy.cc)
add_library(tenon_cli_files STATIC EXCLUDE_FROM_ALL ${shared_sources})
target_link_libraries(tenon_cli_files PUBLIC tenon_headers PRIVATE tenon_sources)
tenon_optimize(tenon_cli_files -Os)
tenon_compile_together(tenon_cli_files)
tenon_cli_unity_group(shared ${shared_sources})

# tenon_add_portable_program(NAME SOURCE...) makes a program whose sources define cli::Main.
function(tenon_add_portable_program name)
  add_executable(${name} ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/common/entry.cc)
  target_link_libraries(${name} PRIVATE tenon_cli_files tenon_sources)
  tenon_optimize(${name} -Os)
  add_dependencies(${name} tenon_all_providers)
  if(WIN32)
    target_link_libraries(${name} PRIVATE -municode)
  elseif(EMSCRIPTEN)
    # It runs under Node.js, on that system's files.
    target_link_libraries(${name} PRIVATE -pthread -sNODERAWFS -sENVIRONMENT=node -sEXIT_RUNTIME
                          -sPROXY_TO_PTHREAD)
  endif()
endfunction()

# A build with the command makes tenon-run only on request, for timing it against a reduced build's.
tenon_add_portable_program(tenon_run tenon_run.cc)
set_target_properties(tenon_run PROPERTIES OUTPUT_NAME tenon-run)
if(TENON_STANDALONE)
  tenon_link_whole(tenon_run)
  tenon_install(tenon_run bin)
  if(EMSCRIPTEN)
    install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tenon-run.wasm DESTINATION bin)
  endif()
else()
  target_link_libraries(tenon_run PRIVATE tenon::tenon)
  set_target_properties(tenon_run PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(TENON_BUILD_CLI OR TENON_BUILD_TESTS)
  tenon_add_proto(tenon_container_proto ${CMAKE_CURRENT_SOURCE_DIR}/formats/containers.proto)
endif()

if(TENON_BUILD_CLI)
  # The sources that use nlohmann/json share one translation unit, so that its templates are
  # instantiated once.
  set(json_sources
    bench/bench.cc bench/profile.cc compare/compare.cc compare/cut_model.cc compare/isolate.cc
    compare/sides.cc inspect/graph.cc inspect/inspect.cc inspect/page.cc providers.cc run.cc
    verify/in_child.cc verify/report.cc verify/run_case.cc verify/verify.cc)
  set(other_sources
    common/made_up_inputs.cc common/subprocess.cc common/tolerance.cc compile.cc
    formats/containers.cc formats/npz.cc main.cc reduce/build.cc reduce/config.cc verify/guarded_run.cc)
  add_executable(tenon_cli ${json_sources} ${other_sources})
  # The HTML, style and scripts of `tenon inspect --html` are compiled in as one string literal.
  set(scripts inspect/graph.js inspect/shapes.js inspect/layers.js inspect/elements.js
              inspect/rows.js inspect/details.js inspect/summary.js inspect/page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
               inspect/page.html inspect/page.css ${scripts})
  file(READ inspect/page.html page)
  file(READ inspect/page.css style)
  set(script "")
  foreach(file IN LISTS scripts)
    file(READ ${file} part)
    string(APPEND script "${part}")
  endforeach()
  string(CONFIGURE "${page}" page @ONLY)
  file(CONFIGURE OUTPUT generated/page.inc CONTENT "R\"page(@page@)page\"" @ONLY)
  set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon)
  target_compile_definitions(tenon_cli PRIVATE TENON_CMAKE="${CMAKE_COMMAND}")
  target_link_libraries(tenon_cli PRIVATE tenon::tenon tenon_cli_files tenon_conformance
                        tenon_container_proto tenon_reduction tenon_sources CLI11::CLI11
                        nlohmann_json::nlohmann_json tenon_onnx_proto)
  target_include_directories(tenon_cli SYSTEM PRIVATE ${TENON_MINIZ_INCLUDE_DIR})
  tenon_provider_links(cli ${TENON_MINIZ_LIBRARY})
  tenon_optimize(tenon_cli -O1)
  tenon_compile_together(tenon_cli)
  tenon_cli_unity_group(json ${json_sources})
  tenon_cli_unity_group(other ${other_sources})
  add_dependencies(tenon_cli tenon_all_providers)
  tenon_install(tenon_cli bin)
endif()
