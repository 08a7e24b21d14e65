# While installing: copies `library`, and what it loads apart from the system's C and C++ libraries,
# to lib/tenon. Each is one file under the name by which it is loaded.

if(library MATCHES "\\.a$")
  return()
endif()
if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW)
endif()
set(CMAKE_OBJDUMP ${objdump})
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${library} RESOLVED_DEPENDENCIES_VAR paths
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+)\\.so")
foreach(path IN LISTS library paths)
  execute_process(COMMAND ${objdump} -p ${path} OUTPUT_VARIABLE header COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE ".*SONAME +([^\n]+).*" "\\1" name "${header}")
  file(REAL_PATH ${path} path)
  file(INSTALL ${path} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/tenon RENAME ${name})
endforeach()
