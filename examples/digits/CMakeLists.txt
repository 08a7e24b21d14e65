cmake_minimum_required(VERSION 3.25)
project(digits LANGUAGES CXX)

find_package(tenon REQUIRED)
add_executable(digits main.cc)
target_link_libraries(digits PRIVATE tenon::tenon)
