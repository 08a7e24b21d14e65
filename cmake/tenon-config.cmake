# Defines tenon::tenon, tenon::provider_sdk and tenon_add_provider(). A reduced build also has
# tenon::static.

cmake_policy(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/tenon-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/AddProvider.cmake)
