# Finds Abseil, Highway, upb and xxHash as the target system has them installed.

find_package(absl CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_path(TENON_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)  # Only the header is used.
set(abseil_include_folder $<TARGET_PROPERTY:absl::config,INTERFACE_INCLUDE_DIRECTORIES>)
set(highway_include_folder $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)

# upb's generated code works only with the runtime of the same version.
if(NOT TENON_PROTOC_DIR)
  get_target_property(TENON_PROTOC_DIR protobuf::protoc LOCATION)
  cmake_path(GET TENON_PROTOC_DIR PARENT_PATH TENON_PROTOC_DIR)
endif()
execute_process(COMMAND ${TENON_PROTOC_DIR}/protoc --version OUTPUT_VARIABLE answer ERROR_QUIET)
string(REGEX MATCH "[0-9.]+" protoc_version "${answer}")
if(NOT protoc_version VERSION_EQUAL Protobuf_VERSION)
  message(FATAL_ERROR "Set TENON_PROTOC_DIR to a folder whose protoc runs on this machine and has "
                      "upb's version, ${Protobuf_VERSION}. ${TENON_PROTOC_DIR} is not one.")
endif()
