cmake_minimum_required(VERSION 3.25)
project(subgraph_provider LANGUAGES CXX)

find_package(tenon REQUIRED)
tenon_add_provider(chip provider.cc)
