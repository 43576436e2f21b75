set(folder ${CMAKE_CURRENT_BINARY_DIR}/plugins)
foreach(name kernelless skewed)
  opdock_add_backend(${name} FOLDER ${folder} SOURCES plugins/${name}.c)
  target_link_libraries(opdock-${name} PRIVATE opdock_heap_backend)
endforeach()

# Apart, since it would stop every listing of its folder.
opdock_add_backend(stuck FOLDER ${CMAKE_CURRENT_BINARY_DIR}/stuck SOURCES plugins/stuck.c)
target_link_libraries(opdock-stuck PRIVATE opdock_heap_backend)

opdock_add_pytest(tools .)
