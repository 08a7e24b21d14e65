include(${CMAKE_CURRENT_LIST_DIR}/AddProvider.cmake)

# The public headers, which are all that a provider needs.
add_library(tenon_headers INTERFACE)
add_library(tenon::provider_sdk ALIAS tenon_headers)
set_target_properties(tenon_headers PROPERTIES EXPORT_NAME provider_sdk)
target_include_directories(tenon_headers INTERFACE
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include> $<INSTALL_INTERFACE:include>)
target_compile_features(tenon_headers INTERFACE cxx_std_20)

# Tenon's own headers and tables.
add_library(tenon_sources INTERFACE)
target_include_directories(tenon_sources INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/tables)
if(TENON_ONLY_STATIC)
  target_compile_definitions(tenon_sources INTERFACE TENON_ONLY_STATIC)
endif()

# Replaces the -O3 of an optimized build.
set(tenon_optimized $<OR:$<CONFIG:Release>,$<CONFIG:>>)
function(tenon_optimize target level)
  target_compile_options(${target} PRIVATE $<${tenon_optimized}:${level}>)
  # A reduced build also optimizes this code while it links. The objects keep their machine code,
  # from which the static library is joined.
  if(TENON_OPS_CONFIG AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_compile_options(${target} PRIVATE -flto -ffat-lto-objects)
    if(level STREQUAL -Os AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
      target_compile_options(${target} PRIVATE -Oz)
    endif()
  endif()
endfunction()

# tenon_install(TARGET FOLDER [EXPORT tenon]) installs a target with exactly its INSTALL_RPATH.
# conda's compilers append a path into their environment, which CMake would keep and an installation
# must not rely on.
function(tenon_install target folder)
  install(TARGETS ${target} ${ARGN} DESTINATION ${folder} ARCHIVE DESTINATION lib)
  if(TENON_PORT)
    return()
  endif()
  set(file "\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}/$<TARGET_FILE_NAME:${target}>")
  get_target_property(rpath ${target} INSTALL_RPATH)
  list(JOIN rpath ":" rpath)
  install(CODE "file(RPATH_SET FILE \"${file}\" NEW_RPATH [[${rpath}]])")
endfunction()

# Gives a program of a standalone build the contents of libtenon, and that library's way to find the
# libraries of providers.
function(tenon_link_whole target)
  get_target_property(contents tenon LINK_LIBRARIES)
  target_link_libraries(${target} PRIVATE ${contents})
  foreach(property INSTALL_RPATH LINK_OPTIONS)
    get_property(value TARGET tenon PROPERTY ${property})
    list(FILTER value EXCLUDE REGEX "version-script")
    set_property(TARGET ${target} PROPERTY ${property} ${value})
  endforeach()
endfunction()

# Whether a library has a C function for the target. A cross build may have found the host's.
function(tenon_try_link result library function)
  try_compile(links SOURCE_FROM_CONTENT links.cc
              "extern \"C\" void ${function}(); int main() { ${function}(); }"
              LINK_LIBRARIES ${library} LINK_OPTIONS LINKER:--allow-shlib-undefined NO_CACHE)
  set(${result} ${links} PARENT_SCOPE)
endfunction()

# tenon_provider_links(NAME LIBRARY [IN_PLACE | SYSTEM]) links a provider, or with the name cli the
# command, to a library. An installation gets a copy in lib/tenon, with all that it loads in turn.
# Or else it refers to the library where it is, or expects the system to have one.
function(tenon_provider_links name library)
  target_link_libraries(tenon_${name} PRIVATE ${library})
  set(users tenon_${name})
  if(name IN_LIST tenon_linked_providers)
    list(APPEND users tenon)
    set_property(GLOBAL APPEND PROPERTY tenon_linked_libraries ${library})
  endif()
  if("SYSTEM" IN_LIST ARGN)
    return()
  elseif(TENON_BUNDLE_LIBRARIES AND NOT "IN_PLACE" IN_LIST ARGN)
    set(folder "$ORIGIN/../lib/tenon")
    install(CODE "set(library [[${library}]])\nset(objdump [[${CMAKE_OBJDUMP}]])")
    install(SCRIPT ${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake)
  else()
    cmake_path(GET library PARENT_PATH folder)
  endif()
  # Unlike a run path, the older kind also serves the libraries that this one loads.
  set_property(TARGET ${users} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
  set_property(TARGET ${users} APPEND PROPERTY INSTALL_RPATH ${folder})
endfunction()

# tenon_add_proto(NAME FILE) makes a library of upb's code for a .proto file.
function(tenon_add_proto name file)
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET file STEM stem)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  add_custom_command(
    OUTPUT ${generated}/${stem}.upb.h ${generated}/${stem}.upb_minitable.c
    COMMAND ${TENON_PROTOC_DIR}/protoc -I${folder} ${stem}.proto
            --plugin=${TENON_PROTOC_DIR}/protoc-gen-upb
            --plugin=${TENON_PROTOC_DIR}/protoc-gen-upb_minitable
            --upb_out=generated --upb_minitable_out=generated  # protoc splits a path at colons.
    DEPENDS ${file}
    COMMENT "Generating the reader of ${stem}.proto"
    VERBATIM)
  add_library(${name} STATIC ${generated}/${stem}.upb_minitable.c)
  target_include_directories(${name} SYSTEM PUBLIC ${generated})
  target_link_libraries(${name} PUBLIC protobuf::libupb)
endfunction()
