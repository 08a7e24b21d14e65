# Builds the OpenCL provider, or tells the parent folder in `absence` why it cannot be built.

find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  tenon_try_link(links ${OpenCL_LIBRARY} clFinish)
endif()
if(NOT links)
  set(absence "no OpenCL headers and ICD loader were found" PARENT_SCOPE)
  return()
endif()
# Lets a reduced build find the same OpenCL.
set_property(GLOBAL APPEND_STRING PROPERTY tenon_provider_hints "\
  if(EXISTS [[${OpenCL_LIBRARY}]])
    set(OpenCL_LIBRARY [[${OpenCL_LIBRARY}]] CACHE FILEPATH \"\")
    set(OpenCL_INCLUDE_DIR [[${OpenCL_INCLUDE_DIR}]] CACHE PATH \"\")
  endif()
")

# Embeds the files of cl/ in the library. Their comments are left out to save space.
file(GLOB programs CONFIGURE_DEPENDS cl/*.cl)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/generated/embedded_files.inc)
set(text "")
foreach(path IN LISTS programs)
  cmake_path(GET path STEM name)
  file(READ ${path} contents)
  string(REGEX REPLACE " *//[^\n]*" "" contents "${contents}")
  string(APPEND text "{\"${name}\", R\"cl(${contents})cl\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${embedded} CONTENT "@text@" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${programs})

set(sources)
tenon_table_sources(sources providers/opencl/kernels.def providers/opencl/operators)
tenon_add_provider(opencl ${sources}
  backend.cc
  device/api.cc
  device/buffer_pool.cc
  device/discovery.cc
  device/programs.cc
  device/queue.cc
  device/tiles.cc
  program/launcher.cc
  program/source.cc
  program/templates.cc
  provider.cc
  schedule.cc
  subgraph.cc
  tuner.cc)
target_include_directories(tenon_opencl SYSTEM PRIVATE
                           ${OpenCL_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/generated)
tenon_optimize(tenon_opencl -O1)  # The device does all the arithmetic.
# Do not bundle the ICD loader: only the system's own knows where the system's drivers are.
tenon_provider_links(opencl ${OpenCL_LIBRARY} SYSTEM)
tenon_compile_together(tenon_opencl)
