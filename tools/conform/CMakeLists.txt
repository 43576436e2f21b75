find_package(Threads REQUIRED)

# The tests hold backends to the same tolerances.
add_library(opdock_tolerance STATIC operators/array.cpp operators/tolerance.cpp)
target_link_libraries(opdock_tolerance PUBLIC opdock_entries)
opdock_compile_in_units(opdock_tolerance)

# What runs for each element or each trial.
set(hot
  operators/attributes.cpp
  operators/buffer.cpp
  operators/call_kernel.cpp
  operators/call_through_core.cpp
  operators/invocation.cpp
  operators/launch.cpp
  operators/oracle.cpp
  operators/recipes.cpp
  operators/signature.cpp
  operators/sizes.cpp
  operators/trial.cpp
  operators/values.cpp
  patterns.cpp
  run/sha256.cpp
  suites/memory.cpp
  suites/operators.cpp
  worker/driver.cpp)
set(cold
  messages.cpp
  reports/html.cpp
  reports/json.cpp
  reports/junit.cpp
  reports/terminal.cpp
  reports/wording.cpp
  run/certify.cpp
  run/expectations.cpp
  run/schedule.cpp
  run/serve.cpp
  run/shrink.cpp
  run/subject_file.cpp
  run/verdict.cpp
  run/worker.cpp
  suites/abi.cpp
  suites/drawn_graph.cpp
  suites/extensions.cpp
  suites/faults.cpp
  suites/interop.cpp
  suites/models.cpp
  suites/stand_in_host.cpp
  suites/streams.cpp
  suites/subgraphs.cpp
  worker/leaks.cpp
  worker/subject.cpp)

# The optimised objects come first, so that the linker keeps their copies of inline functions.
add_library(opdock_conform OBJECT ${hot} ${cold})
set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU,Clang>:-O0>)
target_link_libraries(opdock_conform
  PUBLIC opdock_files opdock_tolerance
  PRIVATE opdock_process opdock::onnx Threads::Threads)
opdock_compile_in_units(opdock_conform)
