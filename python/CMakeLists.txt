nanobind_add_module(tenon_python NB_SUPPRESS_WARNINGS STABLE_ABI
                    interpreter.cc native.cc operators.cc values.cc)
target_link_libraries(tenon_python PRIVATE tenon::tenon tenon_sources)
tenon_compile_together(tenon_python)
target_compile_definitions(tenon_python PRIVATE TENON_PEER_VERSION="${tenon_peer_version}")
add_dependencies(tenon_python tenon_all_providers)

# The package is assembled in the build folder from the native module and links to the Python files,
# so `import tenon` works with that folder on PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tenon)
set_target_properties(tenon_python PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH "$ORIGIN/lib")
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tenon tenon/*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tenon/${module} ${package}/${module} SYMBOLIC)
endforeach()

# The command's objects are linked once more as a library, for `tenon verify -p operators.py`.
if(TARGET tenon_cli)
  target_compile_options(tenon_cli PRIVATE -fPIC)
  add_library(tenon_python_command MODULE command.c $<TARGET_OBJECTS:tenon_cli>)
  foreach(property INSTALL_RPATH LINK_LIBRARIES LINK_OPTIONS)
    get_target_property(value tenon_cli ${property})
    set_target_properties(tenon_python_command PROPERTIES ${property} "${value}")
  endforeach()
  set_target_properties(tenon_python_command PROPERTIES
    LINKER_LANGUAGE CXX
    PREFIX ""
    OUTPUT_NAME tenon-command
    LIBRARY_OUTPUT_DIRECTORY ${package}/bin)
  _tenon_export_c_only(tenon_python_command)
  add_dependencies(tenon_python_command tenon_cli)
  if(SKBUILD)
    tenon_install(tenon_python_command bin)
  endif()
endif()

# The stand-in for the package onnxruntime has the C library, and the record of a distribution.
if(TARGET tenon_drop_in)
  add_dependencies(tenon_python tenon_drop_in)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib/onnxruntime/libonnxruntime.so
       ${package}/stand_in/onnxruntime/capi/libonnxruntime.so SYMBOLIC)
endif()
set(record ${package}/stand_in/onnxruntime-${tenon_peer_version}.dist-info)
configure_file(stand_in_metadata.in ${record}/METADATA @ONLY)

if(SKBUILD)
  tenon_install(tenon_python .)
  install(DIRECTORY ${record} DESTINATION stand_in)
  install(FILES tenon_stand_in.pth DESTINATION ${SKBUILD_PLATLIB_DIR})
endif()
