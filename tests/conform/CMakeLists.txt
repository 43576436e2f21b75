add_subdirectory(planted)

foreach(name inventive unruly)
  opdock_add_backend(${name} FOLDER ${CMAKE_CURRENT_BINARY_DIR}/plugins SOURCES ${name}.c)
  target_link_libraries(opdock-${name} PRIVATE opdock_heap_backend)
endforeach()

opdock_add_pytest(conform-planted test_planted_bugs.py)
set_tests_properties(conform-planted PROPERTIES COST 100)
foreach(part abi_suite known_failures manners models_suite own_operators reports stored_reports subgraphs)
  opdock_add_pytest(conform-${part} test_${part}.py)
endforeach()
