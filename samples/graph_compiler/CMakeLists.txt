cmake_minimum_required(VERSION 3.25)
project(graph_compiler LANGUAGES CXX)

find_package(opdock 1.0 REQUIRED)
opdock_add_backend(compiler SOURCES compiler.cpp plugin.cpp)
