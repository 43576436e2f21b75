# Devices as real ones are: narrow, inexact and small. samples/npu stands for them.
opdock_add_backend(restated FOLDER ${CMAKE_CURRENT_BINARY_DIR}/plugins SOURCES restated.c)
target_compile_definitions(opdock-restated PRIVATE NPU_PLUGIN="$<TARGET_FILE:opdock-npu>")
target_link_libraries(opdock-restated PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(opdock-restated opdock-npu)

opdock_add_pytest(accelerator .)
add_test(NAME npu-conform COMMAND opdock-command
  conform --plugin $<TARGET_FILE:opdock-npu> --device npu:1 --require primitives ${kit_options})
set_tests_properties(npu-conform PROPERTIES COST 310)
