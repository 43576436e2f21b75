# The GPU source of backends/cuda, built by the host compiler against a stand-in for CUDA.

find_package(Boost 1.81 REQUIRED CONFIG)
# The archive, so that the plugin loads on a machine without Boost.
find_library(OPDOCK_BOOST_CONTEXT_LIBRARY NAMES libboost_context.a boost_context REQUIRED)
find_package(Threads REQUIRED)

# Objects, because an archive's definition of the alignment handler would lose to UBSan's.
add_library(opdock_simulator OBJECT
  device/alignment.cpp
  device/async_copies.cpp
  device/fiber.cpp
  device/grid.cpp
  device/guarded_memory.cpp
  device/meetings.cpp
  device/shared_memory.cpp
  device/signal_trap.cpp
  device/tensor_cores.cpp
  host/call_log.cpp
  host/copy_api.cpp
  host/device_api.cpp
  host/error_api.cpp
  host/graph_api.cpp
  host/launch_api.cpp
  host/machine.cpp
  host/memory_api.cpp
  host/stream.cpp
  host/stream_api.cpp)
target_include_directories(opdock_simulator PUBLIC include PRIVATE .)
target_link_libraries(opdock_simulator
  PUBLIC opdock::plugin_api
  PRIVATE Boost::headers ${OPDOCK_BOOST_CONTEXT_LIBRARY} fmt::fmt Threads::Threads)
opdock_compile_in_units(opdock_simulator)

# opdock_simulate(<target> ROOT <folder> FILES <file>...)
# Adds CUDA sources and headers to a target, which then runs them on a simulator of its own.
function(opdock_simulate target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" ROOT FILES)
  opdock_translate(${target}-source TARGET sim ROOT ${arg_ROOT} FILES ${arg_FILES})
  set(translated ${${target}-source})
  target_sources(${target} PRIVATE ${translated})
  target_include_directories(${target} BEFORE PRIVATE ${${target}-source_ROOT})
  target_link_libraries(${target} PRIVATE opdock_simulator)
  # device/alignment.cpp turns a failed check into a fault.
  set(options -include cuda_runtime.h -fsanitize=alignment -fsanitize-recover=alignment
    -fno-strict-aliasing -fno-math-errno -Wno-unknown-pragmas)
  list(FILTER translated INCLUDE REGEX "\\.cu$")
  set_source_files_properties(${translated} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${options}")
endfunction()

set(cuda_folder ${PROJECT_SOURCE_DIR}/backends/cuda)
include(${cuda_folder}/sources.cmake)
opdock_add_backend(gpusim KERNELS ${cuda_folder}/kernels.json SOURCES platform.cpp)
opdock_simulate(opdock-gpusim ROOT ${cuda_folder} FILES ${OPDOCK_GPU_SOURCES})
set_source_files_properties(platform.cpp PROPERTIES
  COMPILE_DEFINITIONS OPDOCK_GPUSIM_VERSION="${PROJECT_VERSION}")
opdock_compile_in_units(opdock-gpusim)
