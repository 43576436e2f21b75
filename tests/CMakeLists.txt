# opdock_add_pytest(<name> <file or folder>)
# Registers Python tests, which find the programs under $OPDOCK_BUILD_DIR.
function(opdock_add_pytest name path)
  add_test(NAME ${name}
    COMMAND ${OPDOCK_TEST_PYTHON} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${path})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "OPDOCK_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endfunction()

# For tests that load libopdock into Python. AddressSanitizer must be the first library there, and
# needs the C++ one to intercept exceptions. Python itself leaks.
function(opdock_add_ctypes_pytest name path)
  opdock_add_pytest(${name} ${path})
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[a-z,]*address")
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so
      OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
    set_property(TEST ${name} APPEND PROPERTY
      ENVIRONMENT LD_PRELOAD=${asan}:libstdc++.so.6 LSAN_OPTIONS=detect_leaks=0)
  endif()
endfunction()

add_subdirectory(exports)
if(OPDOCK_IS_PORT)
  add_subdirectory(ports)
  return()
endif()

find_package(doctest REQUIRED)

add_library(opdock_test_main STATIC support/main.cpp)
target_include_directories(opdock_test_main PUBLIC .)
target_compile_definitions(opdock_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(opdock_test_main PUBLIC doctest::doctest)
opdock_compile_quickly(opdock_test_main)

add_library(opdock_test_arrays STATIC support/array.cpp support/difference.cpp support/recurrent_layer.cpp
  support/schema_entry.cpp)
target_link_libraries(opdock_test_arrays PUBLIC opdock_tolerance opdock_test_main)
opdock_compile_quickly(opdock_test_arrays)
opdock_compile_in_units(opdock_test_arrays)

# opdock_add_test(<name> SOURCES <file>... [LIBRARIES <target>...] [PLUGINS <target>...])
# Builds the doctest program test-<name>, and registers it as the test <name>.
function(opdock_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;PLUGINS")
  add_executable(test-${name} ${arg_SOURCES})
  target_link_libraries(test-${name} PRIVATE opdock_test_main opdock::opdock ${arg_LIBRARIES})
  opdock_compile_quickly(test-${name})
  opdock_compile_in_units(test-${name})
  add_dependencies(test-${name} opdock-reference ${arg_PLUGINS})
  add_test(NAME ${name} COMMAND test-${name})
endfunction()

# The kit's slowest cases, which only `./dev test gpus` runs on both of gpusim's widths.
set(without_large_cases "")
foreach(recipe IN ITEMS layers vocabulary tails strides rewritten hot idle streams* launches)
  list(APPEND without_large_cases --without */*/*/${recipe})
endforeach()
list(APPEND without_large_cases --without device/large-*)

# The kit's quick runs share the processors with other tests. A sanitizer makes each so long that
# ./dev runs it alone, and a large trial takes longer than the kit waits by default.
set(kit_options --jobs 1)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(kit_options --timeout 300)
endif()

# A test that takes a minute or more has a COST, roughly in seconds, so that CTest starts it early.
add_subdirectory(mocks)
add_subdirectory(plugin_api)
add_subdirectory(core)
add_subdirectory(ops)
add_subdirectory(samples)
add_subdirectory(backends/reference)
add_subdirectory(backends/cuda)
if(OPDOCK_BACKEND_CPU)
  add_subdirectory(backends/cpu)
endif()
if(gpusim IN_LIST OPDOCK_GPU_BACKENDS)
  add_subdirectory(backends/gpusim)
endif()
if(hip IN_LIST OPDOCK_GPU_BACKENDS)
  add_subdirectory(backends/hip)
endif()
add_subdirectory(frontends/onnx)
add_subdirectory(frontends/ort)
add_subdirectory(frontends/python)
add_subdirectory(frontends/torch)
add_subdirectory(codegen)
add_subdirectory(hipify)
add_subdirectory(loading)
add_subdirectory(tools)
add_subdirectory(sdk)
add_subdirectory(conform)
add_subdirectory(accelerator)
if(OPDOCK_BACKEND_CPU)
  add_subdirectory(faults)
  add_subdirectory(fuzz)
  add_subdirectory(load)
endif()
add_subdirectory(frozen)
opdock_add_pytest(docs docs)
opdock_add_pytest(dev test_dev.py)
