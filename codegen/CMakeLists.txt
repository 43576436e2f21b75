find_package(CLI11 REQUIRED)
find_path(VALIJSON_INCLUDE_DIR valijson/validator.hpp REQUIRED)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS operators.schema.json)
file(READ operators.schema.json json_schema_text)
configure_file(json_schema_text.hpp.in json_schema_text.hpp @ONLY)

add_executable(opdock-gen
  catalog.cpp
  emit_argument_views.cpp
  emit_c_api.cpp
  emit_cpp_api.cpp
  emit_definitions.cpp
  emit_kernel_table.cpp
  emit_reference.cpp
  json_schema.cpp
  main.cpp
  name_clashes.cpp
  output.cpp
  spelling.cpp)
target_include_directories(opdock-gen SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${VALIJSON_INCLUDE_DIR})
target_compile_definitions(opdock-gen PRIVATE VALIJSON_USE_EXCEPTIONS=1)
target_link_libraries(opdock-gen PRIVATE opdock_schema CLI11::CLI11)
opdock_compile_quickly(opdock-gen)
opdock_compile_in_units(opdock-gen)
opdock_add_manifest(opdock-gen)
include(Generator)

if(OPDOCK_BUILD_TOOLS)
  add_subdirectory(hipify)
endif()
