cmake_minimum_required(VERSION 3.25)
project(minimal_provider LANGUAGES CXX)

find_package(tenon REQUIRED)
tenon_add_provider(minimal provider.cc)
