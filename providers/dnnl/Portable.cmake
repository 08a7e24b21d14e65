# Makes the installed copy of oneDNN load on systems with an older libstdc++.
#
# A oneDNN built by GCC 14 or later, such as conda-forge's, needs __cxa_call_terminate, which the
# libstdc++ of Debian 12 and Ubuntu 22.04 lacks. Shipping a newer libstdc++ would not help, since a
# process keeps the libstdc++ that it loaded first. So the installed oneDNN is patched to depend on
# libtenon_cxxabi.so instead. That small library declares the symbol versions that oneDNN asks for,
# defines the missing function, and leaves all other functions to the system's libstdc++.

if(NOT TENON_BUNDLE_LIBRARIES OR TENON_DNNL_SOURCE)
  return()
endif()
execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${dnnl_library} OUTPUT_VARIABLE header)
string(REGEX MATCHALL "(CXXABI|GLIBCXX)_[0-9.]+" versions "${header}")
if(NOT "CXXABI_1.3.15" IN_LIST versions)
  return()
endif()
find_program(TENON_PATCHELF patchelf HINTS ${dnnl_DIR}/../../../bin)
if(NOT TENON_PATCHELF)
  message(STATUS "Without patchelf, the installed dnnl provider needs the libstdc++ of GCC 14")
  return()
endif()

list(REMOVE_ITEM versions CXXABI_1.3.15)
list(JOIN versions " {};\n" others)
set(script ${CMAKE_CURRENT_BINARY_DIR}/versions.map)
file(CONFIGURE OUTPUT ${script} CONTENT "${others} {};\nCXXABI_1.3.15 { __cxa_call_terminate; };\n")
add_library(tenon_cxxabi SHARED cxxabi.cc)
set_target_properties(tenon_cxxabi PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} INSTALL_RPATH $ORIGIN)
target_link_options(tenon_cxxabi PRIVATE LINKER:--version-script=${script})
target_link_libraries(tenon_cxxabi PRIVATE -l:libstdc++.so.6)  # In spite of TENON_STATIC_CXX_RUNTIME.
add_dependencies(tenon_dnnl tenon_cxxabi)
tenon_install(tenon_cxxabi lib/tenon)
string(REGEX REPLACE ".*SONAME +([^\n]+).*" "\\1" name "${header}")
install(CODE "execute_process(
  COMMAND [[${TENON_PATCHELF}]] --replace-needed libstdc++.so.6 libtenon_cxxabi.so
          \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/tenon/${name}\" COMMAND_ERROR_IS_FATAL ANY)")
