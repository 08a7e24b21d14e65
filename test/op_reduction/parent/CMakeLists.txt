# A project that builds a reduced Tenon as part of itself.
cmake_minimum_required(VERSION 3.25)
project(parent LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(tenon GIT_REPOSITORY ${TENON_URL} GIT_TAG main)
FetchContent_MakeAvailable(tenon)
add_executable(program main.cc)
target_link_libraries(program PRIVATE tenon::tenon)
add_executable(static_program main.cc)
target_link_libraries(static_program PRIVATE tenon::static)
