find_package(CLI11 REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG)

add_library(opdock_files STATIC files/file.cpp files/npy.cpp files/npz.cpp)
target_include_directories(opdock_files PUBLIC .)
target_link_libraries(opdock_files PUBLIC opdock::opdock opdock_system fmt::fmt)
# Static if possible, so that packages need no further library. A cross build may have neither.
find_path(MINIZIP_INCLUDE_DIR minizip/unzip.h)
find_library(MINIZIP_LIBRARY NAMES libminizip.a minizip)
find_library(MINIZIP_ZLIB_LIBRARY NAMES libz.a z zlib)
if(MINIZIP_INCLUDE_DIR AND MINIZIP_LIBRARY AND MINIZIP_ZLIB_LIBRARY)
  target_compile_definitions(opdock_files PRIVATE OPDOCK_HAS_MINIZIP)
  target_include_directories(opdock_files SYSTEM PRIVATE ${MINIZIP_INCLUDE_DIR})
  target_link_libraries(opdock_files PRIVATE ${MINIZIP_LIBRARY} ${MINIZIP_ZLIB_LIBRARY})
else()
  message(STATUS "The command will read no .npz files: that needs minizip (Debian: libminizip-dev, zlib1g-dev)")
endif()
opdock_compile_in_units(opdock_files)

add_library(opdock_entries STATIC
  entries/device_options.cpp entries/entries.cpp entries/example_call.cpp entries/statement.cpp)
target_include_directories(opdock_entries PUBLIC .)
target_link_libraries(opdock_entries PUBLIC opdock::opdock opdock_schema)
opdock_compile_in_units(opdock_entries)

add_library(opdock_inputs STATIC
  inputs/input_dtype.cpp inputs/inputs.cpp inputs/made_up_inputs.cpp inputs/tensor_file.cpp
  inputs/value_file.cpp)
target_link_libraries(opdock_inputs PUBLIC opdock_files opdock::onnx PRIVATE nlohmann_json::nlohmann_json)
opdock_compile_in_units(opdock_inputs)

file(GLOB sources CONFIGURE_DEPENDS process/*.cpp process/${OPDOCK_SYSTEM}/*.cpp)
add_library(opdock_process STATIC ${sources})
target_include_directories(opdock_process PUBLIC .)
target_compile_definitions(opdock_process PRIVATE BOOST_DLL_USE_STD_FS)
target_link_libraries(opdock_process PRIVATE opdock::plugin_api opdock_system Boost::headers fmt::fmt ${CMAKE_DL_LIBS})
opdock_compile_in_units(opdock_process)

add_subdirectory(conform)
add_subdirectory(scaffold)

add_executable(opdock-command
  command/call.cpp
  command/compare.cpp
  command/decoding.cpp
  command/detours.cpp
  command/devices.cpp
  command/main.cpp
  command/model.cpp
  command/new_backend.cpp
  command/ops.cpp
  command/ops_model.cpp
  command/outlook.cpp
  command/outputs.cpp
  command/primitives.cpp
  command/profile.cpp
  command/ranking.cpp
  command/report.cpp
  command/steps.cpp)
set_target_properties(opdock-command PROPERTIES OUTPUT_NAME opdock)
target_compile_definitions(opdock-command PRIVATE
  OPDOCK_PLUGIN_SUFFIX="${CMAKE_SHARED_MODULE_SUFFIX}")
target_link_libraries(opdock-command
  PRIVATE opdock_conform opdock_inputs opdock_process opdock_scaffold
    CLI11::CLI11 nlohmann_json::nlohmann_json)
opdock_compile_in_units(opdock-command)
opdock_add_manifest(opdock-command)

add_executable(opdock-demo demo/main.cpp)
target_compile_definitions(opdock-demo PRIVATE OPDOCK_DEMO_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/demo")
target_link_libraries(opdock-demo PRIVATE opdock_files opdock_process opdock::onnx)
opdock_add_manifest(opdock-demo)

# What `./dev run` builds.
add_custom_target(opdock-runnable)
add_dependencies(opdock-runnable opdock-command opdock-demo opdock-hipify opdock-probe opdock-reference)
if(OPDOCK_BACKEND_CPU)
  add_dependencies(opdock-runnable opdock-cpu)
endif()
