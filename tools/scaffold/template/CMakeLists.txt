cmake_minimum_required(VERSION 3.25)
project(mybackend LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

find_package(opdock 1.0 REQUIRED)
opdock_add_backend(mybackend KERNELS kernels.json SOURCES kernels.cpp plugin.cpp)
