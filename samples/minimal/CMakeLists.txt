cmake_minimum_required(VERSION 3.25)
project(minimal LANGUAGES C)

find_package(opdock 1.0 REQUIRED)
opdock_add_backend(minimal SOURCES minimal.c)
