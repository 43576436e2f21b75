# Defines opdock::gen, which runs on the build machine even if opdock-gen is built for another.

set(OPDOCK_GENERATOR "" CACHE FILEPATH
  "For a cross build: an opdock-gen of this source that runs here. Without it, one is built")

if(NOT CMAKE_CROSSCOMPILING)
  add_executable(opdock::gen ALIAS opdock-gen)
  return()
endif()

add_executable(opdock::gen IMPORTED GLOBAL)
if(OPDOCK_GENERATOR)
  set_target_properties(opdock::gen PROPERTIES IMPORTED_LOCATION ${OPDOCK_GENERATOR})
  return()
endif()

include(ExternalProject)
set(native ${PROJECT_BINARY_DIR}/native)
set(generator ${native}/bin/opdock-gen${CMAKE_HOST_EXECUTABLE_SUFFIX})
ExternalProject_Add(opdock-gen-native
  SOURCE_DIR ${PROJECT_SOURCE_DIR}
  BINARY_DIR ${native}
  CMAKE_ARGS
    -DOPDOCK_BACKEND_CPU=OFF -DOPDOCK_BUILD_ONNX=OFF -DOPDOCK_BUILD_TESTS=OFF -DOPDOCK_BUILD_TOOLS=OFF
  CMAKE_CACHE_ARGS "-DCMAKE_CXX_COMPILER_LAUNCHER:STRING=${CMAKE_CXX_COMPILER_LAUNCHER}"
  BUILD_COMMAND ${CMAKE_COMMAND} --build ${native} --target opdock-gen
  BUILD_ALWAYS ON
  BUILD_BYPRODUCTS ${generator}
  INSTALL_COMMAND "")
set_target_properties(opdock::gen PROPERTIES IMPORTED_LOCATION ${generator})
add_dependencies(opdock::gen opdock-gen-native)
