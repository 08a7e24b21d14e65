cmake_minimum_required(VERSION 3.25)
project(custom_operator LANGUAGES CXX)

find_package(tenon REQUIRED)
tenon_add_provider(custom provider.cc)
