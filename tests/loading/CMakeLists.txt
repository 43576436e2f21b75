# The tests copy these plugins to folders of their own; no ordinary search finds them.
set(folder ${CMAKE_CURRENT_BINARY_DIR}/plugins)

add_library(opdock_heap_backend STATIC plugins/heap_backend.c)
target_include_directories(opdock_heap_backend PUBLIC plugins)
target_link_libraries(opdock_heap_backend PUBLIC opdock::plugin_api)

opdock_add_backend(quirky FOLDER ${folder} SOURCES plugins/quirky.c)
target_link_libraries(opdock-quirky PRIVATE opdock_heap_backend ${CMAKE_DL_LIBS})

# Without a run path, so that the plugin finds its driver only where a test says.
add_library(vendor-driver SHARED plugins/driver.c)
target_compile_definitions(vendor-driver PRIVATE DRIVER_NAME="shared driver")
set_target_properties(vendor-driver PROPERTIES
  C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${folder})
opdock_add_backend(needy FOLDER ${folder} SOURCES plugins/driven.c)
target_link_libraries(opdock-needy PRIVATE opdock_heap_backend vendor-driver)
set_target_properties(opdock-needy PROPERTIES SKIP_BUILD_RPATH ON)

# Built carelessly: both export the driver's symbol, and call it through the system's loader.
foreach(twin castor pollux)
  add_library(opdock-${twin} MODULE plugins/driven.c plugins/driver.c)
  target_compile_definitions(opdock-${twin} PRIVATE DRIVER_NAME="driver of ${twin}")
  target_link_libraries(opdock-${twin} PRIVATE opdock_heap_backend)
  set_target_properties(opdock-${twin} PROPERTIES
    PREFIX "" C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${folder})
endforeach()

opdock_add_ctypes_pytest(loading .)
