add_executable(digits main.cc)
target_link_libraries(digits PRIVATE tenon::tenon)
