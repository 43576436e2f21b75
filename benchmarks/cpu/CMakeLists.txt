# What speed.py loads. It builds them when it needs them.
find_package(Threads REQUIRED)
add_library(opdock-timed-calls MODULE EXCLUDE_FROM_ALL opdock_calls.cpp)
target_link_libraries(opdock-timed-calls PRIVATE opdock::opdock Threads::Threads)

add_library(opdock-machine-limits MODULE EXCLUDE_FROM_ALL machine_limits.cpp)
target_compile_options(opdock-machine-limits PRIVATE -march=native -ffp-contract=fast)
target_link_libraries(opdock-machine-limits PRIVATE Threads::Threads)

set_target_properties(opdock-timed-calls opdock-machine-limits PROPERTIES
  CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
