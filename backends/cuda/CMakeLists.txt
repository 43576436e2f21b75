# The NVIDIA build of the GPU source. sources.cmake lists what hip and gpusim share with it.

if(OPDOCK_CUDA_FOR_PACKAGE)
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
elseif(NOT CMAKE_CUDA_ARCHITECTURES)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    RESULT_VARIABLE failed OUTPUT_VARIABLE listing ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" cards "${listing}")
  list(TRANSFORM cards REPLACE "\\." "")
  list(REMOVE_DUPLICATES cards)
  # A card that this nvcc does not know is left out, and the plugin says that it has no code for it.
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known ERROR_QUIET)
  foreach(card IN LISTS cards)
    if(NOT failed AND known MATCHES "sm_${card}\n")
      list(APPEND CMAKE_CUDA_ARCHITECTURES ${card}-real)
    endif()
  endforeach()
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 90-real)
  endif()
endif()

if(NOT CMAKE_CUDA_HOST_COMPILER)
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
endif()
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_STANDARD 20)
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
find_package(CUDAToolkit REQUIRED)

# nvcc does not take the host compiler's warning options.
get_directory_property(host_options COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:CXX>:${host_options}>")

include(sources.cmake)
list(FILTER OPDOCK_GPU_SOURCES EXCLUDE REGEX "runtime/(device_scope|profiler_range)\\.cpp$")
opdock_add_backend(cuda KERNELS kernels.json SOURCES
  ${OPDOCK_GPU_SOURCES}
  libraries/shared_library.cpp
  nvidia/context_scope.cpp
  nvidia/diagnosis.cpp
  nvidia/nvtx_range.cpp
  nvidia/platform.cpp)

target_link_libraries(opdock-cuda PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
target_compile_options(opdock-cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers>")
list(JOIN CMAKE_CUDA_ARCHITECTURES "," architectures)
set_source_files_properties(nvidia/platform.cpp PROPERTIES COMPILE_DEFINITIONS
  "OPDOCK_CUDA_VERSION=\"${PROJECT_VERSION}\";OPDOCK_CUDA_ARCHITECTURES=\"${architectures}\"")

# The fast paths need only headers here. Their libraries are loaded on first use.
find_path(OPDOCK_CUBLASLT_INCLUDE_DIR cublasLt.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_path(OPDOCK_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
function(opdock_add_fast_path library)
  if(NOT OPDOCK_${library}_INCLUDE_DIR)
    file(APPEND ${PROJECT_BINARY_DIR}/backends-left-out.txt "cuda was built without ${library}: "
      "its headers were not found; install them, or set OPDOCK_${library}_INCLUDE_DIR\n")
    return()
  endif()
  target_sources(opdock-cuda PRIVATE ${ARGN})
  target_include_directories(opdock-cuda SYSTEM PRIVATE ${OPDOCK_${library}_INCLUDE_DIR})
  set_property(SOURCE nvidia/platform.cpp APPEND PROPERTY COMPILE_DEFINITIONS OPDOCK_HAS_${library})
endfunction()
opdock_add_fast_path(CUBLASLT libraries/blas_lt.cpp libraries/blas_mapping.cpp)
opdock_add_fast_path(CUDNN libraries/dnn.cpp libraries/dnn_library.cpp libraries/dnn_mapping.cpp libraries/dnn_plan.cpp
  libraries/dnn_trials.cpp)
if(OPDOCK_CUDNN_INCLUDE_DIR)
  file(STRINGS ${OPDOCK_CUDNN_INCLUDE_DIR}/cudnn_graph.h has_kernel_cache REGEX CUDNN_ATTR_KERNEL_CACHE_OPERATION_GRAPH)
  if(has_kernel_cache)
    target_sources(opdock-cuda PRIVATE libraries/attention_mapping.cpp libraries/attention_plan.cpp
      libraries/attention_trial.cpp libraries/dnn_attention.cpp)
    set_property(SOURCE nvidia/platform.cpp APPEND PROPERTY COMPILE_DEFINITIONS OPDOCK_HAS_CUDNN_ATTENTION)
  endif()
endif()
if(NOT OPDOCK_CUDA_FOR_PACKAGE)
  # A toolkit's folder is often unknown to the system's loader.
  target_link_options(opdock-cuda PRIVATE LINKER:-rpath,${CUDAToolkit_LIBRARY_DIR})
endif()
opdock_compile_in_units(opdock-cuda kernels nvidia runtime)
