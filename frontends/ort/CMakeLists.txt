# The execution provider. It needs two of ONNX Runtime's headers, and links nothing of it.

find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
  HINTS ${PROJECT_SOURCE_DIR}/build/onnxruntime ENV ONNXRUNTIME_ROOT
  PATH_SUFFIXES include include/onnxruntime include/onnxruntime/core/session onnxruntime onnxruntime/core/session
  DOC "The folder of onnxruntime_c_api.h and onnxruntime_ep_c_api.h, of release 1.24 or later")
set(api_version 0)
if(EXISTS ${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h)
  file(STRINGS ${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h line REGEX "^#define ORT_API_VERSION ")
  string(REGEX MATCH "[0-9]+" api_version "${line}")
endif()
if(NOT LINUX OR api_version LESS 24)
  # So that the next configuration looks again.
  unset(ONNXRUNTIME_INCLUDE_DIR CACHE)
  string(CONCAT problem "the ONNX Runtime provider was not built: it needs Linux, and the C headers of ONNX Runtime "
    "1.24 or later; install micromamba for ./dev test, or set ONNXRUNTIME_ROOT to an unpacked release")
  message(STATUS ${problem})
  file(APPEND ${PROJECT_BINARY_DIR}/backends-left-out.txt "${problem}\n")
  return()
endif()

add_library(opdock-ort MODULE
  api.cpp
  compiled_partition.cpp
  device_memory.cpp
  differences.cpp
  factory.cpp
  graph.cpp
  lookups.cpp
  model_writer.cpp
  overrides.cpp
  partitioning.cpp
  provider.cpp
  provider_options.cpp
  session_allocator.cpp
  support.cpp
  tensors.cpp
  termination.cpp
  weights.cpp)
target_include_directories(opdock-ort SYSTEM PRIVATE
  ${ONNXRUNTIME_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(opdock-ort PRIVATE opdock::onnx fmt::fmt)
opdock_export_only(opdock-ort "CreateEpFactories; ReleaseEpFactory")
# See Note [Order of release].
target_link_options(opdock-ort PRIVATE LINKER:-z,nodelete)
opdock_compile_in_units(opdock-ort)

set_target_properties(opdock-ort PROPERTIES
  INSTALL_RPATH "$ORIGIN;$ORIGIN/opdock-bundled" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS opdock-ort LIBRARY DESTINATION lib)
