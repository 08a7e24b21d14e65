# Each example is a standalone CMake project. The empty config file lets an example's
# find_package(tenon) succeed inside this build, where Tenon's targets already exist.
file(CONFIGURE OUTPUT ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/tenon-config.cmake CONTENT "")

# The example providers are kept out of lib/, where Tenon would find them by name.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
foreach(example c_provider custom_operator digits generate int8_chip minimal_provider subgraph_provider)
  add_subdirectory(${example})
endforeach()
