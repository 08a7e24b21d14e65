cmake_minimum_required(VERSION 3.25)
project(c_provider LANGUAGES C)

find_package(tenon REQUIRED)
tenon_add_provider(plain_c provider.c)
