# The public headers, which are all that a provider needs.
add_library(tenon_headers INTERFACE)
add_library(tenon::provider_sdk ALIAS tenon_headers)
target_include_directories(tenon_headers INTERFACE ${PROJECT_SOURCE_DIR}/core/include)
target_compile_features(tenon_headers INTERFACE cxx_std_20)

# Exports the C API and nothing else, not even instances of the standard library's templates.
function(tenon_export_c_only target)
  target_link_options(${target} PRIVATE
                      LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
endfunction()

# tenon_add_provider(NAME SOURCE...) builds libtenon_NAME.so as the target tenon_NAME.
function(tenon_add_provider name)
  add_library(tenon_${name} MODULE ${ARGN})
  target_link_libraries(tenon_${name} PRIVATE tenon::provider_sdk)
  tenon_export_c_only(tenon_${name})
endfunction()

# Appends to the list `result` the files in `folder` that the last column of a .def table names.
function(tenon_table_sources result table folder)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
  file(STRINGS ${table} sources REGEX "^[A-Z]+\\(")
  list(TRANSFORM sources REPLACE "^.*, ([a-z_]+)\\)$" "${folder}/\\1.cc")
  list(REMOVE_DUPLICATES sources)
  set(${result} ${${result}} ${sources} PARENT_SCOPE)
endfunction()

# Installs a target with exactly its INSTALL_RPATH. conda's compilers append a path into their
# environment, which CMake would keep and an installation must not rely on.
function(tenon_install target folder)
  install(TARGETS ${target} DESTINATION ${folder})
  if(TENON_BUNDLE_LIBRARIES)
    set(file "\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}/$<TARGET_FILE_NAME:${target}>")
    get_target_property(rpath ${target} INSTALL_RPATH)
    install(CODE "file(RPATH_SET FILE \"${file}\" NEW_RPATH [[${rpath}]])")
  endif()
endfunction()

# Installs a dependency's shared library as one file, since wheels cannot hold links.
function(tenon_bundle library)
  get_target_property(type ${library} TYPE)
  if(TENON_BUNDLE_LIBRARIES AND type STREQUAL "SHARED_LIBRARY")
    get_target_property(path ${library} LOCATION)
    file(REAL_PATH ${path} path)
    install(FILES ${path} DESTINATION lib RENAME $<TARGET_SONAME_FILE_NAME:${library}>)
  endif()
endfunction()
