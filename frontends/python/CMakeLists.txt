# The package `opdock`. A wheel is the ordinary installation with that package's folder as its prefix.
# In a build folder, python/opdock/ is laid out alike, with links.

set(OPDOCK_BUILD_PYTHON AUTO CACHE STRING "Build the Python package: ON, OFF, or AUTO if the tests' Python can")
set_property(CACHE OPDOCK_BUILD_PYTHON PROPERTY STRINGS ON OFF AUTO)
string(TOUPPER "${OPDOCK_BUILD_PYTHON}" wish)
if(NOT OPDOCK_BUILD_PYTHON)
  return()
endif()
if(wish STREQUAL AUTO)
  # A sanitizer's runtime would have to be loaded into Python first.
  if(NOT OPDOCK_BUILD_TESTS OR OPDOCK_IS_PORT OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    return()
  endif()
  set(Python_EXECUTABLE ${OPDOCK_TEST_PYTHON})
endif()

find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind QUIET CONFIG HINTS ${nanobind_folder})
endif()
if(NOT nanobind_FOUND OR NOT TARGET opdock::onnx)
  set(problem "the Python package needs the ONNX frontend, and Python 3.10 or later with its headers "
              "(Debian: python3-dev) and with nanobind (pip install nanobind)")
  if(wish STREQUAL AUTO)
    message(STATUS "Not building it: " ${problem})
    return()
  endif()
  message(FATAL_ERROR "OPDOCK_BUILD_PYTHON is ${OPDOCK_BUILD_PYTHON}, but " ${problem})
endif()

set(package ${PROJECT_BINARY_DIR}/python/opdock)
nanobind_add_module(opdock-python NB_DOMAIN opdock NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP
  binding/arithmetic.cpp
  binding/boundary.cpp
  binding/buffer.cpp
  binding/call.cpp
  binding/cancellation.cpp
  binding/devices.cpp
  binding/dlpack.cpp
  binding/model.cpp
  binding/model_values.cpp
  binding/module.cpp
  binding/operator.cpp
  binding/signals.cpp
  binding/tensor.cpp)
target_link_libraries(opdock-python PRIVATE opdock::onnx opdock_system)
set_target_properties(opdock-python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/lib
  BUILD_WITH_INSTALL_RPATH ON)
opdock_compile_in_units(opdock-python)
target_compile_options(nanobind-static PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-w>)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD ${OPDOCK_UNITS} UNITY_BUILD_BATCH_SIZE 0)

get_target_property(schemas opdock::generated OPDOCK_SCHEMAS)
add_custom_command(
  OUTPUT ${package}/_operators.py
  COMMAND Python::Interpreter -I ${CMAKE_CURRENT_SOURCE_DIR}/opdock/_source.py ${package}/_operators.py ${schemas}
  DEPENDS opdock/_source.py ${schemas}
  COMMENT "Generating the operators of the Python package"
  VERBATIM)
add_custom_target(opdock-python-operators DEPENDS ${package}/_operators.py)
add_dependencies(opdock-python opdock-python-operators)

file(GLOB files CONFIGURE_DEPENDS opdock/*.py opdock/*.pyi opdock/py.typed)
if(SKBUILD)
  install(TARGETS opdock-python DESTINATION .)
  install(FILES ${files} ${package}/_operators.py DESTINATION .)
  # Both are compiled into the module. robin-map has its notice only at the top of its headers.
  file(GLOB licence ${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE)
  install(FILES ${licence} DESTINATION share/doc/opdock/notices RENAME nanobind.txt)
  file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
  string(FIND "${header}" "#ifndef" end)
  string(SUBSTRING "${header}" 0 ${end} notice)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/robin-map.txt "${notice}")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/robin-map.txt DESTINATION share/doc/opdock/notices)
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    find_program(OPDOCK_PATCHELF patchelf NO_CACHE REQUIRED)
    install(CODE "set(patchelf \"${OPDOCK_PATCHELF}\")")
    install(SCRIPT bundle.cmake)
  endif()
else()
  file(MAKE_DIRECTORY ${package})
  foreach(file IN LISTS files ITEMS ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
