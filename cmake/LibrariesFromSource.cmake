# The libraries of a cross build, in the tested versions. `tenon reduce fetch` has put headers and
# sources into TENON_PORT_SOURCES, and the two libraries that have code are compiled along with Tenon.

set(abseil_include_folder ${TENON_PORT_SOURCES}/include)
set(highway_include_folder ${TENON_PORT_SOURCES}/include)
set(TENON_XXHASH_INCLUDE_DIR ${TENON_PORT_SOURCES}/include)
set(TENON_PROTOC_DIR ${TENON_PORT_SOURCES}/host/bin)
set(TENON_ONNX_PROTO ${TENON_PORT_SOURCES}/host/lib/python3.11/site-packages/onnx/onnx-ml.proto)
set(TENON_ONNXRUNTIME_INCLUDE_DIR
    ${TENON_PORT_SOURCES}/host/onnxruntime/include/onnxruntime/core/session)
set(nlohmann_json_DIR ${TENON_PORT_SOURCES}/share/cmake/nlohmann_json)

function(tenon_add_library_from_source name)
  add_library(${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  target_compile_options(${name} PRIVATE -Os -w)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

block()
  set(root ${TENON_PORT_SOURCES}/protobuf)
  set(folders base hash mem message mini_descriptor mini_table wire)
  list(TRANSFORM folders REPLACE ".+" "${root}/upb/\\0/*.c")
  file(GLOB_RECURSE sources ${folders} ${root}/utf8_range/*.c)
  tenon_add_library_from_source(tenon_upb ${sources})
  target_include_directories(tenon_upb SYSTEM PUBLIC ${root} ${root}/utf8_range)
  add_library(protobuf::libupb ALIAS tenon_upb)
endblock()

# PCRE2's file NON-AUTOTOOLS-BUILD describes this way to build it.
block()
  set(root ${TENON_PORT_SOURCES}/pcre2/src)
  set(made ${PROJECT_BINARY_DIR}/pcre2)
  configure_file(${root}/config.h.generic ${made}/private/config.h COPYONLY)
  configure_file(${root}/pcre2.h.generic ${made}/pcre2.h COPYONLY)
  configure_file(${root}/pcre2_chartables.c.dist ${made}/pcre2_chartables.c COPYONLY)
  file(GLOB sources ${root}/pcre2_*.c)
  list(FILTER sources EXCLUDE REGEX "_(dftables|fuzzsupport|jit_(match|misc|test)|printint|ucptables)[.]c$")
  tenon_add_library_from_source(tenon_pcre2 ${sources} ${made}/pcre2_chartables.c)
  target_include_directories(tenon_pcre2 SYSTEM PUBLIC ${made} PRIVATE ${made}/private ${root})
  target_compile_definitions(tenon_pcre2 PUBLIC PCRE2_STATIC
                             PRIVATE HAVE_CONFIG_H PCRE2_CODE_UNIT_WIDTH=8 SUPPORT_UNICODE)
endblock()
