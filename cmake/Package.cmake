# The licences, how others find an installation wherever it is moved, and the archive of one.

file(GLOB licenses licenses/*)
set(places licenses)
if(EMSCRIPTEN)
  list(APPEND places web/licenses)  # The JavaScript package is passed on by itself.
endif()
foreach(place IN LISTS places)
  install(FILES LICENSE DESTINATION ${place} RENAME tenon.txt)
  install(FILES ${licenses} DESTINATION ${place})
endforeach()
if(TENON_ONLY_STATIC)
  return()
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/tenon-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(TARGETS tenon_headers EXPORT tenon)
install(EXPORT tenon NAMESPACE tenon:: FILE tenon-targets.cmake DESTINATION lib/cmake/tenon)
install(FILES cmake/AddProvider.cmake cmake/exports.map cmake/tenon-config.cmake
              ${PROJECT_BINARY_DIR}/tenon-config-version.cmake DESTINATION lib/cmake/tenon)

configure_file(cmake/tenon.pc.in tenon.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tenon.pc DESTINATION lib/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_FILE_NAME tenon-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  include(CPack)
endif()
