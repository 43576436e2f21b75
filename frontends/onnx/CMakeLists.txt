find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

set(sources
  c_api.cpp
  check.cpp
  model.cpp
  reading/captures.cpp
  reading/constants.cpp
  reading/element_type.cpp
  reading/external_data.cpp
  reading/field_reader.cpp
  reading/functions.cpp
  reading/graph.cpp
  reading/input_file.cpp
  reading/message_image.cpp
  reading/metadata.cpp
  reading/name_resolution.cpp
  reading/narrow_types.cpp
  reading/narrowing.cpp
  reading/output_selection.cpp
  reading/procedure.cpp
  reading/string_table.cpp
  reading/string_types.cpp
  reading/supplied_weights.cpp
  reading/support.cpp
  reading/tensor_loader.cpp
  reading/type_inference.cpp
  reading/value_file.cpp
  running/dynamic_slice.cpp
  running/executor.cpp
  running/host_prologue.cpp
  running/port_values.cpp
  running/ports.cpp
  running/stage_builder.cpp
  running/stage_cache.cpp
  running/tracer.cpp)
file(GLOB operators CONFIGURE_DEPENDS operators/*.cpp)
file(GLOB decoding CONFIGURE_DEPENDS decoding/*.cpp)

add_library(opdock-onnx SHARED ${sources} ${operators} ${decoding})
add_library(opdock::onnx ALIAS opdock-onnx)
target_compile_definitions(opdock-onnx PRIVATE OD_BUILDING_ONNX)
target_include_directories(opdock-onnx PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE .)
target_include_directories(opdock-onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(opdock-onnx PUBLIC opdock::opdock PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
opdock_export_only(opdock-onnx od_*)

if(OPDOCK_BUILD_TESTS AND NOT OPDOCK_IS_PORT)
  # For abidiff.
  set_source_files_properties(c_api.cpp PROPERTIES COMPILE_OPTIONS -g)
endif()
opdock_compile_in_units(opdock-onnx decoding)
# Only operators/ and decoding/ read the typed operators. They get units of their own, so that the rest is not rebuilt
# after a schema edit.
list(LENGTH sources count)
opdock_compile_in_units(opdock-onnx AT_MOST ${count})
