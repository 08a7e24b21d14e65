add_executable(tenon_cli
  bench.cc elements.cc files.cc inputs.cc inspect.cc main.cc npy.cc providers.cc run.cc verify.cc)
set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon)
target_include_directories(tenon_cli PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_cli PRIVATE tenon::tenon CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_options(tenon_cli PRIVATE $<$<CONFIG:Release>:-O1>)
add_dependencies(tenon_cli tenon_cpu)

tenon_install(tenon_cli bin)
