# A project that builds a reduced Tenon as part of itself.
cmake_minimum_required(VERSION 3.25)
project(parent LANGUAGES CXX)

add_subdirectory(${TENON_SOURCES} tenon)
add_executable(program main.cc)
target_link_libraries(program PRIVATE tenon::static)
