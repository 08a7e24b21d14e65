cmake_minimum_required(VERSION 3.25)
project(int8_chip LANGUAGES CXX)

find_package(tenon REQUIRED)

# Both libraries are the provider "npu". The first is for the developer's machine. The second is for
# the device, and lacks the compiler.
tenon_add_provider(npu provider.cc compiler.cc)
tenon_add_provider(npu_runtime provider.cc)
target_compile_definitions(tenon_npu_runtime PRIVATE NPU_WITHOUT_COMPILER)
