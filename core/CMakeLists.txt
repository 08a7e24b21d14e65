# The core is two static libraries. tenon_executor runs plans, and has base/, schema/, host/ and plan/
# too. tenon_compiler makes plans. The C API joins them, and the tests and the command reach into both.
#
# The core does no arithmetic, so it is compiled for size. Only the code that runs for each step gets
# -O2, and the rest of tenon_executor is in tenon_setup.
set(build_name ${CMAKE_CURRENT_BINARY_DIR}/generated/build_name.cpp)
block()
  # Any of these files may change what a saved plan means.
  file(GLOB_RECURSE hashed CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.cc *.def *.h *.hpp
       ../contrib_ops/*.cc ../contrib_ops/*.def ../contrib_ops/*.h
       ../providers/cpu/*.cc ../providers/cpu/*.def ../providers/cpu/*.h)
  list(JOIN hashed "\n" lines)
  file(CONFIGURE OUTPUT ${build_name}.txt CONTENT "${lines}")
  list(TRANSFORM hashed PREPEND ${PROJECT_SOURCE_DIR}/)
  add_custom_command(
    OUTPUT ${build_name}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DLIST=${build_name}.txt -DOUTPUT=${build_name}
            -DVERSION=${PROJECT_VERSION} -P ${CMAKE_CURRENT_SOURCE_DIR}/plan/BuildName.cmake
    DEPENDS ${hashed} ${build_name}.txt
    COMMENT "Hashing the sources" VERBATIM)
  set_property(SOURCE ${build_name} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
endblock()
tenon_table_sources(hosted core/schema/operators.def core/executor/hosted HOSTED)
tenon_add_helpers(hosted executor/hosted/pieces.cc)
set(platform base/platform/files.cc base/platform/shared_library.cc)
if(WIN32)
  set(platform base/platform/windows.cc)
  set_property(SOURCE ${platform} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
elseif(EMSCRIPTEN)
  list(APPEND platform base/platform/wasm.cc)
else()
  list(APPEND platform base/platform/pages.cc base/platform/process.cc)
endif()
add_library(tenon_setup OBJECT
  ${hosted}
  ${platform}
  base/attribute_list.cc
  base/compound_tensors.cc
  base/errors.cc
  executor/concat_places.cc
  executor/executor.cc
  executor/program.cc
  executor/result_pool.cc
  host/call.cc
  host/compile_cache.cc
  host/prepared_data.cc
  host/provider.cc
  host/provider_library.cc
  host/providers.cc
  host/runtime.cc
  plan/plan.cc
  plan/read_plan_file.cc
  plan/write_plan_file.cc
  ${build_name}
  schema/operation.cc
  schema/reduced_config.cc
  schema/schema.cc
  schema/signature.cc)
target_link_libraries(tenon_setup PRIVATE tenon_headers tenon_sources tenon_abseil_headers)
target_include_directories(tenon_setup SYSTEM PRIVATE ${TENON_XXHASH_INCLUDE_DIR})
if(EMSCRIPTEN)
  # xxhash.h would include this header inside `extern "C"`, where its templates cannot be.
  target_compile_options(tenon_setup PRIVATE -includeemscripten.h)
endif()
tenon_optimize(tenon_setup -Os)
tenon_compile_together(tenon_setup JOIN base base/platform plan schema)

tenon_table_sources(shapes core/schema/operators.def core/schema/shapes OPERATOR)
tenon_table_sources(shapes contrib_ops/operators.def contrib_ops/shapes OPERATOR)
list(APPEND shapes ${PROJECT_SOURCE_DIR}/core/schema/shapes/elementwise.cc)  # schema.cc needs KeepShape.
tenon_add_helpers(shapes schema/shapes/products.cc)
list(REMOVE_DUPLICATES shapes)
add_library(tenon_executor STATIC
  $<TARGET_OBJECTS:tenon_setup>
  ${shapes}
  base/memory_budget.cc
  base/memory_pool.cc
  base/scheduler.cc
  base/tensor.cc
  executor/frame.cc
  executor/frame_pool.cc
  executor/shapes.cc
  schema/shape_rule.cc)
target_link_libraries(tenon_executor PUBLIC tenon_headers tenon_sources tenon_abseil_headers
                      PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
tenon_optimize(tenon_executor -O2)
tenon_compile_together(tenon_executor MOST_FILES 24 JOIN base executor schema)
if(TENON_OPS_CONFIG)
  target_compile_options(tenon_executor PRIVATE
                         "$<$<CXX_COMPILER_ID:GNU>:-fno-align-functions;-fno-align-jumps;-fno-align-loops>")
endif()

if(NOT TENON_OPENS_PLANS)
  target_compile_definitions(tenon_sources INTERFACE TENON_WITHOUT_PLANS)
endif()
if(TENON_ONLY_PLANS)
  target_compile_definitions(tenon_sources INTERFACE TENON_ONLY_PLANS)
else()
  include(compiler/Compiler.cmake)
endif()

# The cache of compiled code needs SHA-256. A cross build may have found the host's libmd.
find_library(TENON_MD_LIBRARY libmd.a)
find_path(TENON_MD_INCLUDE_DIR sha2.h)
set(has_libmd OFF)
if(TENON_MD_LIBRARY AND TENON_MD_INCLUDE_DIR AND NOT TENON_ONLY_PLANS AND NOT TENON_PORT)
  tenon_try_link(has_libmd ${TENON_MD_LIBRARY} SHA256Init)
endif()
set_property(SOURCE host/compile_cache.cc PROPERTY
             COMPILE_DEFINITIONS TENON_HAS_LIBMD=$<BOOL:${has_libmd}>)
if(has_libmd)
  set_property(SOURCE host/compile_cache.cc PROPERTY INCLUDE_DIRECTORIES ${TENON_MD_INCLUDE_DIR})
  target_link_libraries(tenon_executor PRIVATE ${TENON_MD_LIBRARY})
  set_property(GLOBAL PROPERTY tenon_libmd ${TENON_MD_LIBRARY})
else()
  message(STATUS "There is no static libmd for this target, so compiled code will not be cached")
endif()

add_library(tenon_api OBJECT
  api/description.cc api/open.cc api/recipes.cc api/run.cc api/runtimes.cc api/session.cc
  api/state.cc api/values.cc)
target_compile_definitions(tenon_api PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_api PRIVATE tenon_headers tenon_sources tenon_abseil_headers)
tenon_optimize(tenon_api -Os)
tenon_compile_together(tenon_api)

if(TENON_ONLY_STATIC)
  add_library(tenon STATIC)
else()
  add_library(tenon SHARED)
endif()
add_library(tenon::tenon ALIAS tenon)
target_link_libraries(tenon PUBLIC tenon_headers PRIVATE tenon_api $<IF:$<BOOL:${TENON_ONLY_PLANS}>,tenon_executor,tenon_compiler>)
_tenon_export_c_only(tenon)
if(NOT TENON_PORT)
  # For a C program, a linker with a sysroot does not find libtenon's libstdc++ by itself.
  list(JOIN CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES ":" folders)
  target_link_options(tenon INTERFACE $<BUILD_INTERFACE:LINKER:-rpath-link,${folders}>)
  if(NOT SKBUILD)
    set_target_properties(tenon PROPERTIES SOVERSION 1 VERSION 1.${PROJECT_VERSION})
  endif()
endif()

install(DIRECTORY include/tenon DESTINATION include)
