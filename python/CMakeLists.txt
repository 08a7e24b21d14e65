nanobind_add_module(tenon_python NB_SUPPRESS_WARNINGS STABLE_ABI interpreter.cc native.cc values.cc)
target_link_libraries(tenon_python PRIVATE tenon::tenon tenon_sources)
tenon_compile_together(tenon_python)
add_dependencies(tenon_python tenon_all_providers)

# The package is assembled in the build folder from the native module and links to the Python files,
# so `import tenon` works with that folder on PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tenon)
set_target_properties(tenon_python PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH "$ORIGIN/lib")
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS tenon/*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  tenon_install(tenon_python .)
endif()
