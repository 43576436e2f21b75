find_package(Threads REQUIRED)
find_path(TAO_JSON_INCLUDE_DIR tao/json/internal/sha256.hpp REQUIRED)

# The tests hold backends to the same tolerances.
add_library(opdock_tolerance STATIC operators/array.cpp operators/tolerance.cpp)
target_link_libraries(opdock_tolerance PUBLIC opdock_entries)
opdock_compile_in_units(opdock_tolerance)

add_library(opdock_conform STATIC
  messages.cpp
  operators/attributes.cpp
  operators/buffer.cpp
  operators/bursts.cpp
  operators/call_kernel.cpp
  operators/call_through_core.cpp
  operators/invocation.cpp
  operators/launch.cpp
  operators/layers.cpp
  operators/oracle.cpp
  operators/periods.cpp
  operators/precision.cpp
  operators/recipes.cpp
  operators/routes.cpp
  operators/signature.cpp
  operators/sizes.cpp
  operators/trial.cpp
  operators/values.cpp
  patterns.cpp
  reports/html.cpp
  reports/json.cpp
  reports/junit.cpp
  reports/terminal.cpp
  reports/wording.cpp
  run/certify.cpp
  run/expectations.cpp
  run/report_files.cpp
  run/schedule.cpp
  run/serve.cpp
  run/sha256.cpp
  run/shrink.cpp
  run/stored_report.cpp
  run/subject_file.cpp
  run/verdict.cpp
  run/worker.cpp
  suites/abi.cpp
  suites/capacity.cpp
  suites/drawn_graph.cpp
  suites/endurance.cpp
  suites/extensions.cpp
  suites/faults.cpp
  suites/interop.cpp
  suites/memory.cpp
  suites/models.cpp
  suites/operators.cpp
  suites/sequences.cpp
  suites/signatures.cpp
  suites/stand_in_host.cpp
  suites/streams.cpp
  suites/subgraphs.cpp
  worker/driver.cpp
  worker/leaks.cpp
  worker/pool.cpp
  worker/subject.cpp)
target_include_directories(opdock_conform SYSTEM PRIVATE ${TAO_JSON_INCLUDE_DIR})
target_link_libraries(opdock_conform
  PUBLIC opdock_files opdock_tolerance
  PRIVATE opdock_inputs opdock_process Threads::Threads)
opdock_compile_in_units(opdock_conform operators suites worker)
opdock_compile_in_units(opdock_conform)
