cmake_minimum_required(VERSION 3.25)
project(generate LANGUAGES CXX)

find_package(tenon REQUIRED)
add_executable(generate main.cc)
target_link_libraries(generate PRIVATE tenon::tenon)
