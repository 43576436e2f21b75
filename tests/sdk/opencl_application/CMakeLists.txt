cmake_minimum_required(VERSION 3.25)
project(opencl-application LANGUAGES C)

find_package(opdock 1.0 REQUIRED)
add_executable(opencl-application main.c)
target_link_libraries(opencl-application PRIVATE opdock::opdock)
