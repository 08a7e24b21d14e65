# What both commands use.
add_library(tenon_cli_files STATIC EXCLUDE_FROM_ALL
  elements.cc files.cc inputs.cc npy.cc npy_strings.cc outputs.cc)
target_link_libraries(tenon_cli_files PUBLIC tenon_headers PRIVATE tenon_sources)
tenon_optimize(tenon_cli_files -Os)
tenon_compile_together(tenon_cli_files)

# A full build has it only on request, to time it beside a reduced one.
add_executable(tenon_run tenon_run.cc)
set_target_properties(tenon_run PROPERTIES OUTPUT_NAME tenon-run)
target_link_libraries(tenon_run PRIVATE tenon_cli_files tenon_sources)
tenon_optimize(tenon_run -Os)
add_dependencies(tenon_run tenon_all_providers)
if(TENON_OPS_CONFIG)
  target_link_libraries(tenon_run PRIVATE tenon::static)
  # It needs whatever libraries the linked providers make libtenon.so need.
  foreach(property INSTALL_RPATH LINK_OPTIONS)
    get_target_property(value tenon ${property})
    list(FILTER value EXCLUDE REGEX "version-script|wrap")
    set_target_properties(tenon_run PROPERTIES ${property} "${value}")
  endforeach()
  tenon_install(tenon_run bin)
else()
  target_link_libraries(tenon_run PRIVATE tenon::tenon)
  set_target_properties(tenon_run PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(TENON_BUILD_CLI)
  tenon_add_proto(tenon_container_proto ${CMAKE_CURRENT_SOURCE_DIR}/containers.proto)
  add_executable(tenon_cli
    bench.cc compare.cc containers.cc guarded_run.cc inspect.cc main.cc npz.cc page.cc profile.cc
    providers.cc reduce_build.cc reduce_check.cc reduce_config.cc report.cc run.cc run_case.cc
    subprocess.cc tolerance.cc verify.cc verify_generated.cc)
  # The page is compiled in as one string.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
               page/page.html page/page.css page/page.js)
  file(READ page/page.html page)
  file(READ page/page.css style)
  file(READ page/page.js script)
  string(CONFIGURE "${page}" page @ONLY)
  file(CONFIGURE OUTPUT generated/page.inc CONTENT "R\"page(@page@)page\"" @ONLY)
  set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon)
  target_compile_definitions(tenon_cli PRIVATE TENON_CMAKE="${CMAKE_COMMAND}")
  target_link_libraries(tenon_cli PRIVATE tenon::tenon tenon_cli_files tenon_conformance
                        tenon_container_proto tenon_reduction tenon_sources CLI11::CLI11
                        nlohmann_json::nlohmann_json)
  target_include_directories(tenon_cli SYSTEM PRIVATE ${TENON_MINIZ_INCLUDE_DIR})
  tenon_provider_links(cli ${TENON_MINIZ_LIBRARY})
  tenon_optimize(tenon_cli -O1)
  tenon_compile_together(tenon_cli)
  add_dependencies(tenon_cli tenon_all_providers)
  tenon_install(tenon_cli bin)
endif()
