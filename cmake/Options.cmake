option(TENON_BUILD_CLI "Build the tenon command" ON)
option(TENON_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(TENON_BUILD_PYTHON "Build the Python package" OFF)
option(TENON_BUILD_TESTS "Build the tests, which need the command and the Python package" OFF)
option(TENON_BUNDLE_LIBRARIES "Install libhwy and libutf8_range beside Tenon's libraries" ON)

if(TENON_BUILD_TESTS AND NOT (TENON_BUILD_CLI AND TENON_BUILD_PYTHON))
  message(FATAL_ERROR "TENON_BUILD_TESTS needs TENON_BUILD_CLI and TENON_BUILD_PYTHON")
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)

# The build tree has the layout of an installation, so that providers lie beside libtenon in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
