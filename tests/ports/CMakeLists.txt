# The tests of a build for Windows or for another machine. They run under the toolchain's emulator.
find_package(Threads REQUIRED)
set(folder ${CMAKE_CURRENT_BINARY_DIR}/plugins)

add_library(opdock_heap_backend STATIC ../loading/plugins/heap_backend.c)
target_include_directories(opdock_heap_backend PUBLIC ../loading/plugins)
target_link_libraries(opdock_heap_backend PUBLIC opdock::plugin_api)

opdock_add_backend(unruly FOLDER ${folder} SOURCES ../conform/unruly.c)
opdock_add_backend(threaded FOLDER ${folder} SOURCES plugins/threaded.cpp)
target_link_libraries(opdock-threaded PRIVATE Threads::Threads)
opdock_add_backend(needy FOLDER ${folder} SOURCES ../loading/plugins/driven.c)
foreach(name needy threaded unruly)
  target_link_libraries(opdock-${name} PRIVATE opdock_heap_backend)
endforeach()

# needy needs vendor-driver, which needs vendor-firmware.
add_library(vendor-firmware SHARED ../loading/plugins/driver.c)
target_compile_definitions(vendor-firmware PRIVATE driver_name=firmware_name DRIVER_NAME="firmware 7")
add_library(vendor-driver SHARED plugins/layered_driver.c)
target_link_libraries(vendor-driver PRIVATE vendor-firmware)
target_link_libraries(opdock-needy PRIVATE vendor-driver)
set_target_properties(vendor-driver vendor-firmware PROPERTIES
  C_VISIBILITY_PRESET default WINDOWS_EXPORT_ALL_SYMBOLS ON
  LIBRARY_OUTPUT_DIRECTORY ${folder} RUNTIME_OUTPUT_DIRECTORY ${folder})

add_library(keeper SHARED keeper.cpp)
target_link_libraries(keeper PRIVATE opdock::opdock)
add_executable(test-lifetimes lifetimes.cpp)
target_link_libraries(test-lifetimes PRIVATE keeper opdock::onnx Threads::Threads)
foreach(target keeper opdock-threaded test-lifetimes)
  opdock_compile_quickly(${target})
endforeach()

opdock_add_pytest(ports .)
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "|" emulator)
set_property(TEST ports APPEND PROPERTY ENVIRONMENT "OPDOCK_EMULATOR=${emulator}")

if(OPDOCK_BACKEND_CPU)
  # An emulated trial can take many times as long.
  add_test(NAME cpu-conform
    COMMAND opdock-command conform --device cpu --level quick --require primitives --timeout 300)
  set_tests_properties(cpu-conform PROPERTIES COST 1000 TIMEOUT 7200)
endif()
