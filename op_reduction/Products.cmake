# What a reduced build makes besides libtenon.so and tenon-run: the static library and the report.

set(linked_objects)
set(all_objects)
set(loadable_files)
foreach(name IN LISTS tenon_providers)
  # CMake counts a precompiled header among the objects.
  set(objects "$<FILTER:$<TARGET_OBJECTS:tenon_${name}>,INCLUDE,[.]o$>")
  list(APPEND all_objects ${objects})
  if(name IN_LIST TENON_STATIC_PROVIDERS)
    list(APPEND linked_objects ${objects})
  else()
    list(APPEND loadable_files $<TARGET_FILE:tenon_${name}>)
  endif()
endforeach()

# The static library is one object, which holds upb and libmd and shows only the C API. So it needs
# no other library, and cannot clash with a program's own protobuf.
get_property(libmd GLOBAL PROPERTY tenon_libmd)
set(object ${CMAKE_CURRENT_BINARY_DIR}/tenon.o)
set(compiler)
set(reader)
if(NOT TENON_ONLY_PLANS)
  set(compiler $<TARGET_FILE:tenon_compiler>)
  set(reader $<TARGET_FILE:tenon_onnx_proto> $<TARGET_FILE:protobuf::libupb> ${libmd})
endif()
set(parts $<TARGET_OBJECTS:tenon_api> ${linked_objects} ${compiler} $<TARGET_FILE:tenon_executor> ${reader})
if(TARGET tenon_pcre2)
  list(APPEND parts $<TARGET_FILE:tenon_pcre2>)
endif()
add_custom_command(
  OUTPUT ${object}
  COMMAND ${CMAKE_LINKER} -r --unique --force-group-allocation -o ${object} ${parts}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=Tenon* --keep-global-symbol=DW.ref.*
          --remove-section=.gnu.lto_* --remove-section=.gnu.debuglto_* ${object}
  DEPENDS tenon ${parts}
  COMMENT "Joining the static library"
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(tenon_static STATIC ${object})
add_library(tenon::static ALIAS tenon_static)
set_target_properties(tenon_static PROPERTIES
  OUTPUT_NAME tenon EXPORT_NAME static LINKER_LANGUAGE CXX ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
get_property(libraries GLOBAL PROPERTY tenon_linked_libraries)
target_link_libraries(tenon_static INTERFACE
                      tenon_headers "$<BUILD_INTERFACE:${libraries}>" stdc++ m -pthread ${CMAKE_DL_LIBS})
target_link_options(tenon_static INTERFACE LINKER:--gc-sections)
install(TARGETS tenon_static EXPORT tenon DESTINATION lib)

set(report ${PROJECT_BINARY_DIR}/size-report.txt)
add_custom_command(
  OUTPUT ${report}
  COMMAND ${CMAKE_COMMAND} -DLINKER=${CMAKE_LINKER} -DNM=${CMAKE_NM} -DSTRIP=${CMAKE_STRIP}
          -DKEPT=${tenon_kept} -DREPORT=${report} "-DOBJECTS=${all_objects};$<TARGET_FILE:tenon_executor>"
          -DOBJDUMP=${CMAKE_OBJDUMP} "-DKERNELS=${linked_objects}" "-DCOMPILER=${compiler}"
          "-DREADER=${reader}" -DEXECUTOR=$<TARGET_FILE:tenon_executor>
          "-DFILES=$<TARGET_FILE:tenon_run>;$<TARGET_FILE:tenon>;${loadable_files}"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/size_report.cmake
  DEPENDS tenon tenon_run ${loadable_files} size_parts.cmake size_report.cmake
  COMMENT "Measuring the operators"
  VERBATIM)
add_custom_target(tenon_size_report ALL DEPENDS ${report})
install(FILES ${report} DESTINATION .)
