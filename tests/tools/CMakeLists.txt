set(folder ${CMAKE_CURRENT_BINARY_DIR}/plugins)
foreach(name kernelless skewed)
  opdock_add_backend(${name} FOLDER ${folder} SOURCES plugins/${name}.c)
  target_link_libraries(opdock-${name} PRIVATE opdock_heap_backend)
endforeach()

opdock_add_pytest(tools .)
