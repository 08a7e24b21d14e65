# Each example is a project of its own. Here, its find_package(tenon) finds this build's targets.
file(CONFIGURE OUTPUT ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/tenon-config.cmake CONTENT "")

# The providers stay out of lib/, where they would be found by name.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
foreach(example c_provider custom_operator digits minimal_provider subgraph_provider)
  add_subdirectory(${example})
endforeach()
