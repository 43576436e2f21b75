# The schema reader, which opdock-gen shares.
add_library(opdock_schema STATIC
  schema/forms.cpp
  schema/json_field.cpp
  schema/parse.cpp
  schema/parse_test_fields.cpp
  schema/schema.cpp
  schema/suggest.cpp)
target_include_directories(opdock_schema PUBLIC .)
target_link_libraries(opdock_schema PUBLIC opdock::plugin_api fmt::fmt nlohmann_json::nlohmann_json)
opdock_compile_in_units(opdock_schema)

# What the core and the tools ask of the operating system.
file(GLOB sources CONFIGURE_DEPENDS system/${OPDOCK_SYSTEM}/*.cpp)
add_library(opdock_system STATIC ${sources})
target_include_directories(opdock_system PUBLIC .)
target_link_libraries(opdock_system PRIVATE opdock::plugin_api fmt::fmt ${CMAKE_DL_LIBS})
opdock_compile_in_units(opdock_system)

# The public headers, without the typed operators.
add_library(opdock_runtime_api INTERFACE)
target_include_directories(opdock_runtime_api INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(opdock_runtime_api INTERFACE opdock::plugin_api)

find_package(Boost 1.81 REQUIRED CONFIG)
find_package(Threads REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# ops/ links these objects with the operators into libopdock.
add_library(opdock_core OBJECT
  api/bools.cpp
  api/call.cpp
  api/device.cpp
  api/interop.cpp
  api/plan.cpp
  api/tensor.cpp
  base/digest.cpp
  base/disk_cache.cpp
  base/host_table.cpp
  base/limits.cpp
  base/log.cpp
  base/process.cpp
  base/settings.cpp
  base/status.cpp
  base/trace.cpp
  base/words.cpp
  calls/arguments.cpp
  calls/call.cpp
  calls/call_sink.cpp
  calls/inference.cpp
  calls/inspection.cpp
  calls/promotion.cpp
  calls/subgraph.cpp
  constants/copies.cpp
  constants/derivation.cpp
  constants/evaluator.cpp
  constants/packing.cpp
  constants/placement.cpp
  constants/weight.cpp
  device/allocator.cpp
  device/description.cpp
  device/device.cpp
  device/dropped_tensors.cpp
  device/region_compiler.cpp
  device/stream.cpp
  eager/deferral.cpp
  eager/move.cpp
  graph/graph.cpp
  graph/node.cpp
  graph/recorder.cpp
  graph/rewriter.cpp
  graph/text.cpp
  interop/dlpack.cpp
  kernels/compile_cache.cpp
  kernels/prepared_kernel.cpp
  lowering/constants.cpp
  lowering/graph_lowering.cpp
  lowering/lowering.cpp
  lowering/regions.cpp
  lowering/route_decomposition.cpp
  lowering/route_host.cpp
  lowering/route_kernel.cpp
  lowering/route_region.cpp
  operators/registry.cpp
  passes/cse.cpp
  passes/dce.cpp
  passes/decompose.cpp
  passes/dump.cpp
  passes/partition.cpp
  passes/passes.cpp
  passes/schedule.cpp
  plan/concat_in_place.cpp
  plan/description.cpp
  plan/device_plan.cpp
  plan/in_place_updates.cpp
  plan/plan.cpp
  plan/replay.cpp
  plan/run.cpp
  split/cuts.cpp
  split/split_plan.cpp
  split/splitter.cpp
  plugins/catalog.cpp
  plugins/choice.cpp
  plugins/plugin.cpp
  plugins/screening.cpp
  plugins/search.cpp
  program/explanation.cpp
  program/footprint.cpp
  program/frame.cpp
  program/memory_plan.cpp
  program/offsets.cpp
  program/program.cpp
  program/synopsis.cpp
  tensor/format.cpp
  tensor/number.cpp
  tensor/storage.cpp
  tensor/tensor.cpp
  tensor/transfer.cpp)
target_compile_definitions(opdock_core
  PUBLIC OD_BUILDING_CORE
  PRIVATE BOOST_DLL_USE_STD_FS OPDOCK_VERSION="${PROJECT_VERSION}")
target_include_directories(opdock_core SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(opdock_core
  PUBLIC opdock_schema opdock_runtime_api Boost::headers
  PRIVATE opdock_system Threads::Threads ${CMAKE_DL_LIBS})
if(OPDOCK_BUILD_TESTS AND NOT OPDOCK_IS_PORT)
  # abidiff reads the types of the exported functions, which are all in these files.
  file(GLOB described api/*.cpp base/*.cpp program/explanation.cpp)
  set_source_files_properties(${described} PROPERTIES COMPILE_OPTIONS -g)
endif()
opdock_compile_in_units(opdock_core calls kernels lowering operators program)
opdock_compile_in_units(opdock_core constants eager plan split)
opdock_compile_in_units(opdock_core api base device interop plugins tensor)
opdock_compile_in_units(opdock_core graph passes)
# In a unit, g++ inlines less of these, which adds a sixth to the time of a small call.
target_sources(opdock_core PRIVATE eager/eager.cpp tensor/layout.cpp)
# The macros of windows.h must stay out of the units.
if(WIN32)
  target_sources(opdock_core PRIVATE base/process_windows.cpp)
  target_link_libraries(opdock_core PRIVATE ntdll)
endif()
