cmake_minimum_required(VERSION 3.25)
project(t5spec_check LANGUAGES CXX)

add_subdirectory(../../kernels kernels)
add_executable(check check.cpp)
target_compile_features(check PRIVATE cxx_std_20)
target_link_libraries(check PRIVATE arithmetic)
