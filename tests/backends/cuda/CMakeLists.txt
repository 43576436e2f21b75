# The GPU source outside its kernels. Nothing here needs a GPU.
set(source ${PROJECT_SOURCE_DIR}/backends/cuda)
set(folder ${CMAKE_CURRENT_BINARY_DIR}/plugins)

find_package(Threads REQUIRED)

opdock_add_pytest(gpu-plugins test_gpu_plugins.py)

if(gpusim IN_LIST OPDOCK_GPU_BACKENDS)
  opdock_add_test(gpu-runtime SOURCES runtime_test.cpp LIBRARIES opdock_mock_devices Threads::Threads PLUGINS opdock-gpusim)
  # A library that links the CUDA runtime, as PyTorch's do.
  add_library(opdock_stand_in_cudart SHARED stand_ins/empty.c)
  add_library(opdock_other_user MODULE stand_ins/empty.c)
  set_target_properties(opdock_stand_in_cudart PROPERTIES OUTPUT_NAME cudart LIBRARY_OUTPUT_DIRECTORY other-user)
  set_target_properties(opdock_other_user PROPERTIES OUTPUT_NAME other-user LIBRARY_OUTPUT_DIRECTORY other-user)
  target_link_libraries(opdock_other_user PRIVATE -Wl,--no-as-needed opdock_stand_in_cudart)
  add_dependencies(test-gpu-runtime opdock_other_user)
  target_link_libraries(test-gpu-runtime PRIVATE ${CMAKE_DL_LIBS})
  target_compile_definitions(test-gpu-runtime PRIVATE OTHER_USER="$<TARGET_FILE:opdock_other_user>")
  opdock_add_test(gpu-current-device SOURCES current_device_test.cpp $<TARGET_OBJECTS:opdock-gpusim>
    pinned_test.cpp LIBRARIES opdock_simulator PLUGINS opdock-gpusim)
  target_include_directories(test-gpu-current-device PRIVATE ${PROJECT_SOURCE_DIR}/backends/gpusim ${source})
endif()

add_library(opdock_documented_math OBJECT documented_math.cpp)
target_include_directories(opdock_documented_math PUBLIC . ${source} ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(opdock_documented_math PUBLIC opdock::generated)

add_library(opdock_hosted OBJECT hosted_plugin.cpp ${source}/libraries/blas_mapping.cpp ${source}/libraries/dnn_mapping.cpp
  ${source}/libraries/attention_mapping.cpp)
target_link_libraries(opdock_hosted PUBLIC opdock_documented_math)
opdock_compile_quickly(opdock_hosted)
opdock_compile_in_units(opdock_hosted)

function(opdock_add_hosted_plugin name)
  opdock_add_backend(${name} FOLDER ${folder} SOURCES ${ARGN})
  target_link_libraries(opdock-${name} PRIVATE opdock_hosted opdock_mock)
  opdock_compile_quickly(opdock-${name})
endfunction()

add_library(opdock_fast_path_check STATIC fast_path_check.cpp)
target_compile_definitions(opdock_fast_path_check PRIVATE HOSTED_FOLDER="${folder}")
target_link_libraries(opdock_fast_path_check PUBLIC opdock_test_arrays)
opdock_compile_quickly(opdock_fast_path_check)

opdock_add_hosted_plugin(mapped mapped_plugin.cpp $<TARGET_OBJECTS:opdock_documented_math>)
opdock_add_test(gpu-mapping SOURCES mapping_test.cpp LIBRARIES opdock_fast_path_check PLUGINS opdock-mapped)

if(NOT cuda IN_LIST OPDOCK_GPU_BACKENDS)
  return()
endif()
find_package(CUDAToolkit REQUIRED)
include_directories(SYSTEM ${CUDAToolkit_INCLUDE_DIRS})

add_library(opdock_without_gpu OBJECT stand_ins/runtime.cpp ${source}/libraries/shared_library.cpp ${source}/runtime/errors.cpp)
target_include_directories(opdock_without_gpu PUBLIC ${source})
target_link_libraries(opdock_without_gpu PUBLIC opdock::plugin_api ${CMAKE_DL_LIBS})
opdock_compile_quickly(opdock_without_gpu)

add_library(opdock_stand_in_driver SHARED stand_ins/driver.cpp)
set_target_properties(opdock_stand_in_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY driver CXX_VISIBILITY_PRESET default)
add_library(opdock_stand_in_profiler SHARED stand_ins/profiler.cpp)
set_target_properties(opdock_stand_in_profiler PROPERTIES LIBRARY_OUTPUT_DIRECTORY profiler CXX_VISIBILITY_PRESET default)
opdock_add_test(gpu-nvidia SOURCES nvidia_test.cpp ${source}/nvidia/context_scope.cpp ${source}/nvidia/diagnosis.cpp
  ${source}/nvidia/nvtx_range.cpp LIBRARIES opdock_without_gpu opdock_stand_in_driver opdock_stand_in_profiler)
set_tests_properties(gpu-nvidia PROPERTIES ENVIRONMENT NVTX_INJECTION64_PATH=$<TARGET_FILE:opdock_stand_in_profiler>)

# cuDNN plans for a card that is only described from 9.11 on.
find_library(OPDOCK_CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
if(OPDOCK_CUDNN_INCLUDE_DIR)
  file(STRINGS ${OPDOCK_CUDNN_INCLUDE_DIR}/cudnn_version.h recent_cudnn REGEX "CUDNN_MINOR (1[1-9]|[2-9][0-9])")
endif()
if(NOT (recent_cudnn AND OPDOCK_CUDNN_LIBRARY AND TARGET CUDA::cublasLt))
  add_test(NAME gpu-libraries COMMAND ${CMAKE_COMMAND} -E echo "skipped: needs cuBLAS, and cuDNN 9.11 or later")
  set_tests_properties(gpu-libraries PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
  return()
endif()
include_directories(SYSTEM ${OPDOCK_CUDNN_INCLUDE_DIR})

add_library(opdock_stand_ins SHARED stand_ins/blas.cpp stand_ins/dnn.cpp stand_ins/dnn_graph.cpp)
set_target_properties(opdock_stand_ins PROPERTIES
  OUTPUT_NAME stand-ins LIBRARY_OUTPUT_DIRECTORY stand-ins CXX_VISIBILITY_PRESET default)
target_link_libraries(opdock_stand_ins PRIVATE opdock_documented_math CUDA::cublasLt ${OPDOCK_CUDNN_LIBRARY} ${CMAKE_DL_LIBS})
opdock_compile_quickly(opdock_stand_ins)

opdock_add_hosted_plugin(blas libraries_plugin.cpp ${source}/libraries/blas.cpp)
opdock_add_hosted_plugin(nvidia libraries_plugin.cpp ${source}/libraries/blas_lt.cpp
  ${source}/libraries/dnn.cpp ${source}/libraries/dnn_library.cpp ${source}/libraries/dnn_plan.cpp
  ${source}/libraries/dnn_trials.cpp ${source}/libraries/attention_plan.cpp ${source}/libraries/attention_trial.cpp
  ${source}/libraries/dnn_attention.cpp)
target_link_libraries(opdock-blas PRIVATE opdock_without_gpu)
target_link_libraries(opdock-nvidia PRIVATE opdock_without_gpu)
target_compile_definitions(opdock-blas PRIVATE PLAIN_BLAS OPDOCK_BLAS_LIBRARY="libstand-ins.so")
target_compile_definitions(opdock-nvidia PRIVATE
  OPDOCK_CUBLASLT_LIBRARY="libstand-ins.so" OPDOCK_CUDNN_LIBRARY="libstand-ins.so")

# A library is looked for once, so each case without one has a process of its own.
add_executable(test-gpu-libraries libraries_test.cpp)
target_link_libraries(test-gpu-libraries PRIVATE opdock_fast_path_check ${CMAKE_DL_LIBS})
target_compile_definitions(test-gpu-libraries PRIVATE STAND_IN_LIBRARY="$<TARGET_FILE:opdock_stand_ins>"
  TOOLKIT_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
add_dependencies(test-gpu-libraries opdock-blas opdock-nvidia opdock-reference opdock_stand_ins)
opdock_compile_quickly(test-gpu-libraries)
add_test(NAME gpu-libraries COMMAND test-gpu-libraries "--test-case-exclude=without a library*,with options*,with a driver*")
add_test(NAME gpu-libraries-options COMMAND test-gpu-libraries "--test-case=with options*")
set_tests_properties(gpu-libraries-options PROPERTIES ENVIRONMENT STAND_IN_OPTIONS=on)
if(EXISTS ${CUDAToolkit_LIBRARY_DIR}/stubs/libcuda.so AND EXISTS ${CUDAToolkit_LIBRARY_DIR}/libnvrtc.so)
  add_test(NAME gpu-libraries-attention COMMAND test-gpu-libraries "--test-case=with a driver*")
  set_tests_properties(gpu-libraries-attention PROPERTIES ENVIRONMENT STAND_IN_OPTIONS=on)
endif()
add_test(NAME gpu-libraries-missing COMMAND test-gpu-libraries "--test-case=without a library the*")
add_test(NAME gpu-libraries-wheel COMMAND test-gpu-libraries "--test-case=without a library in*")
