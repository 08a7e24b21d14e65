# Builds the first release's providers and programs against that release's headers alone.
# release_test.py runs them with the current libtenon.

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options(-O0)
# As system headers, the old ones get no warnings from later compilers or from clang-tidy.
include_directories(SYSTEM include)

# contracts.cc is not a copy, so it is linted like any other source.
add_library(release_contracts MODULE contracts.cc)
add_library(release_contracts_subgraphs MODULE contracts.cc)
target_compile_definitions(release_contracts_subgraphs PRIVATE COMPILES_SUBGRAPHS)

# The copies in sources/ cannot be changed to suit later warnings or lint rules. clang-tidy checks
# only what compile_commands.json lists.
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)

foreach(source c_provider.c custom_operator.cc integer.cc lowering.cc minimal_provider.cc
               subgraph_provider.cc)
  cmake_path(GET source STEM name)
  add_library(release_${name} MODULE sources/${source})
endforeach()

foreach(source c_api_test.c digits.cc)
  cmake_path(GET source STEM name)
  add_executable(release_${name} sources/${source})
  # LINK_ONLY keeps the current headers off the include path.
  target_link_libraries(release_${name} PRIVATE $<LINK_ONLY:tenon::tenon>)
endforeach()
