# Holds today's opdock to each frozen ABI. Nothing in a version's folder is ever edited.
set(folder ${CMAKE_CURRENT_BINARY_DIR}/plugins)
set(model ${PROJECT_SOURCE_DIR}/tools/demo/digits.onnx)

# `frozen` stands for a binary that was built then, and `recompiled` for its source on today's headers.
function(opdock_add_frozen_programs version suffix)
  foreach(name frozen${suffix} recompiled${suffix})
    add_library(opdock-${name} MODULE ${version}/plugin.c)
    set_target_properties(opdock-${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${folder}${suffix})
    add_executable(application-${name} ${version}/application.c ${version}/layout.c)
    target_link_libraries(application-${name} PRIVATE opdock::onnx)
    add_dependencies(application-${name} opdock-${name} opdock-reference)
    add_test(NAME abi-${name} COMMAND application-${name} $<TARGET_FILE:opdock-${name}> ${model})
  endforeach()
  target_link_libraries(opdock-recompiled${suffix} PRIVATE opdock::plugin_api)
  foreach(target opdock-frozen${suffix} application-frozen${suffix})
    target_include_directories(${target} BEFORE PRIVATE ${version}/include)
  endforeach()
endfunction()

# The first version has no suffix. Other tests use its plugin, as the oldest that must work.
file(GLOB layouts RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */layout.c)
foreach(layout IN LISTS layouts)
  cmake_path(GET layout PARENT_PATH version)
  string(REPLACE . _ suffix _${version})
  if(version STREQUAL 1.0)
    set(suffix "")
  endif()
  opdock_add_frozen_programs(${version} "${suffix}")
endforeach()

opdock_add_test(abi-recurrent SOURCES recurrent_test.cpp LIBRARIES opdock_test_arrays PLUGINS opdock-frozen)
target_compile_definitions(test-abi-recurrent PRIVATE FROZEN_PLUGIN="$<TARGET_FILE:opdock-frozen>")

opdock_add_backend(future FOLDER ${folder} SOURCES future_plugin.c)
add_test(NAME abi-future COMMAND application-frozen $<TARGET_FILE:opdock-future> ${model})

opdock_add_pytest(abi-descriptions .)
