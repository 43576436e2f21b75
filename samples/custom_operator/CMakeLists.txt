cmake_minimum_required(VERSION 3.25)
project(custom_operator LANGUAGES CXX)

find_package(opdock 1.0 REQUIRED)
opdock_add_backend(custom SCHEMAS gates.json KERNELS kernels.json SOURCES plugin.cpp)

add_executable(call-by-name call_by_name.cpp)
target_link_libraries(call-by-name PRIVATE opdock::opdock)
