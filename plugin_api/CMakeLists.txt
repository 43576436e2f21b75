add_library(opdock_plugin_api INTERFACE)
add_library(opdock::plugin_api ALIAS opdock_plugin_api)
target_include_directories(opdock_plugin_api INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
# A project that fetches this one may know only one of the languages.
target_compile_features(opdock_plugin_api INTERFACE
  $<$<BOOL:$<C_COMPILER_ID>>:c_std_99> $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
