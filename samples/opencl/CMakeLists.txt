cmake_minimum_required(VERSION 3.25)
project(opdock-opencl LANGUAGES CXX)

find_package(opdock 1.0 REQUIRED)
find_package(OpenCL 1.2 REQUIRED)

opdock_add_backend(opencl
  KERNELS kernels.json
  SOURCES device.cpp launch.cpp plugin.cpp primitives.cpp stream.cpp walk.cpp)
target_link_libraries(opdock-opencl PRIVATE OpenCL::OpenCL)
target_compile_definitions(opdock-opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)

# The files of cl/ become the string opencl::source, so the plugin is one file to ship.
set(source "")
foreach(name prelude cast elementwise matmul movement reduction)
  file(READ cl/${name}.cl text)
  string(APPEND source "R\"cl(#line 1 \"${name}.cl\"\n${text})cl\"\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cl/${name}.cl)
endforeach()
file(CONFIGURE OUTPUT generated/source.hpp @ONLY CONTENT [[
// Generated from cl/*.cl. Edits are lost.
#pragma once
namespace opencl {
inline constexpr char source[] = @source@;
}
]])
target_include_directories(opdock-opencl PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
