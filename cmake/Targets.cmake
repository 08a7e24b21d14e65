# The public headers, which are all that a provider needs.
add_library(tenon_headers INTERFACE)
add_library(tenon::provider_sdk ALIAS tenon_headers)
target_include_directories(tenon_headers INTERFACE ${PROJECT_SOURCE_DIR}/core/include)
target_compile_features(tenon_headers INTERFACE cxx_std_20)

# Tenon's own headers and tables.
add_library(tenon_sources INTERFACE)
target_include_directories(tenon_sources INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/tables)

# Replaces the -O3 of an optimized build.
set(tenon_optimized $<OR:$<CONFIG:Release>,$<CONFIG:>>)
function(tenon_optimize target level)
  target_compile_options(${target} PRIVATE $<${tenon_optimized}:${level}>)
endfunction()

# Exports the C API and nothing else, not even instances of the standard library's templates.
function(tenon_export_c_only target)
  target_link_options(${target} PRIVATE
                      LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
endfunction()

# tenon_add_provider(NAME SOURCE...) makes the target tenon_NAME. That is libtenon_NAME.so, unless
# this is a reduced build that links the provider in.
function(tenon_add_provider name)
  if(name IN_LIST tenon_linked_providers)
    add_library(tenon_${name} OBJECT ${ARGN})
    target_compile_definitions(tenon_${name} PRIVATE TenonProviderEntry=tenon_provider_${name})
  else()
    add_library(tenon_${name} MODULE ${ARGN})
    tenon_export_c_only(tenon_${name})
  endif()
  target_link_libraries(tenon_${name} PRIVATE tenon::provider_sdk)
endfunction()

# Installs a target with exactly its INSTALL_RPATH. conda's compilers append a path into their
# environment, which CMake would keep and an installation must not rely on.
function(tenon_install target folder)
  install(TARGETS ${target} DESTINATION ${folder})
  set(file "\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}/$<TARGET_FILE_NAME:${target}>")
  get_target_property(rpath ${target} INSTALL_RPATH)
  install(CODE "file(RPATH_SET FILE \"${file}\" NEW_RPATH [[${rpath}]])")
endfunction()
