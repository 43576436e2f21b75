# Devices that behave like other hardware, but borrow the reference backend's arithmetic.
set(folder ${CMAKE_CURRENT_BINARY_DIR}/plugins)

add_library(opdock_mock OBJECT borrowed_kernels.cpp deferred_streams.cpp interop.cpp opaque_memory.cpp peers_and_graphs.cpp)
target_link_libraries(opdock_mock PUBLIC opdock::plugin_api ${CMAKE_DL_LIBS})
target_compile_definitions(opdock_mock PRIVATE REFERENCE_PLUGIN="$<TARGET_FILE:opdock-reference>")
opdock_compile_quickly(opdock_mock)
opdock_compile_in_units(opdock_mock)

opdock_generate_operators(acme_generated DOMAIN acme SCHEMAS ${CMAKE_CURRENT_SOURCE_DIR}/acme.json)
foreach(name bare linked older plain queued)
  opdock_add_backend(${name} FOLDER ${folder} SOURCES mock_plugin.cpp)
  target_compile_definitions(opdock-${name} PRIVATE MOCK_KIND=Kind::${name})
endforeach()
opdock_add_backend(acme FOLDER ${folder} SOURCES acme_plugin.cpp ${acme_generated_DEFINITIONS})
opdock_generate_kernels(opdock-acme
  MANIFEST ${CMAKE_CURRENT_SOURCE_DIR}/acme_kernels.json SCHEMAS ${CMAKE_CURRENT_SOURCE_DIR}/acme.json)
target_link_libraries(opdock-acme PRIVATE acme_generated opdock_generated)

add_library(opdock_mock_devices STATIC mock_devices.cpp)
target_link_libraries(opdock_mock_devices PUBLIC opdock::opdock opdock_test_main)
target_compile_definitions(opdock_mock_devices PRIVATE MOCK_FOLDER="${folder}")
opdock_compile_quickly(opdock_mock_devices)
foreach(name acme bare linked older plain queued)
  target_link_libraries(opdock-${name} PRIVATE opdock_mock)
  opdock_compile_quickly(opdock-${name})
  add_dependencies(opdock_mock_devices opdock-${name})
endforeach()

opdock_add_backend(stateful FOLDER ${folder} SOURCES stateful_plugin.cpp)
target_link_libraries(opdock-stateful PRIVATE opdock_mock)
opdock_compile_quickly(opdock-stateful)
add_dependencies(opdock_mock_devices opdock-stateful)

opdock_add_backend(regional FOLDER ${folder}
  SOURCES regional_plugin.cpp ${PROJECT_SOURCE_DIR}/samples/graph_compiler/compiler.cpp)
target_include_directories(opdock-regional PRIVATE ${PROJECT_SOURCE_DIR}/samples)
opdock_compile_quickly(opdock-regional)

# The sample as it is, which bakes small constants into what it compiles.
set(sample ${PROJECT_SOURCE_DIR}/samples/graph_compiler)
opdock_add_backend(baking FOLDER ${folder} SOURCES ${sample}/plugin.cpp ${sample}/compiler.cpp)
opdock_compile_quickly(opdock-baking)
