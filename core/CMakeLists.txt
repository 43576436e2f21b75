# The schema reader, which opdock-gen shares.
add_library(opdock_schema STATIC
  schema/json_field.cpp
  schema/parse.cpp
  schema/schema.cpp
  schema/suggest.cpp)
target_include_directories(opdock_schema PUBLIC .)
target_link_libraries(opdock_schema PUBLIC opdock::plugin_api fmt::fmt nlohmann_json::nlohmann_json)
