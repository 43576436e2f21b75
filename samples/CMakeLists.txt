add_executable(sample-choose-device-c choose_device.c)
target_link_libraries(sample-choose-device-c PRIVATE opdock::opdock)

add_executable(sample-choose-device choose_device.cpp)
target_link_libraries(sample-choose-device PRIVATE opdock::opdock)

add_executable(sample-run-model-c run_model.c)
target_link_libraries(sample-run-model-c PRIVATE opdock::onnx)

add_executable(sample-run-model run_model.cpp)
target_link_libraries(sample-run-model PRIVATE opdock::onnx)

# Only compiled here, since the build has no library of ONNX Runtime's. tests/packages runs it.
if(TARGET opdock-ort)
  add_library(sample-run-in-onnxruntime OBJECT run_in_onnxruntime.c)
  target_include_directories(sample-run-in-onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
endif()

opdock_add_standalone(custom_operator)
opdock_add_standalone(graph_compiler)
opdock_add_standalone(minimal)
opdock_add_standalone(npu)
opdock_compile_in_units(opdock-npu)

find_package(OpenCL 1.2 QUIET)
if(OpenCL_FOUND)
  opdock_add_standalone(opencl)
  opdock_compile_in_units(opdock-opencl)
else()
  message(NOTICE "Not building samples/opencl: it needs OpenCL's headers and loader")
endif()
