find_package(Threads REQUIRED)

set(folder ${CMAKE_CURRENT_BINARY_DIR}/plugins)
add_executable(inject-faults inject.cpp scenarios.cpp)
target_link_libraries(inject-faults PRIVATE opdock::onnx Threads::Threads ${CMAKE_DL_LIBS})
opdock_compile_quickly(inject-faults)
opdock_compile_in_units(inject-faults)
foreach(inner cpu linked)
  opdock_add_backend(faulty_${inner} FOLDER ${folder} SOURCES wrapper.cpp)
  target_compile_definitions(opdock-faulty_${inner} PRIVATE INNER_PLUGIN="$<TARGET_FILE:opdock-${inner}>")
  target_link_libraries(opdock-faulty_${inner} PRIVATE ${CMAKE_DL_LIBS})
  opdock_compile_quickly(opdock-faulty_${inner})
  add_dependencies(inject-faults opdock-faulty_${inner} opdock-${inner})
endforeach()

opdock_add_pytest(faults test_injection.py)
set_tests_properties(faults PROPERTIES COST 30)
add_test(NAME faults-all CONFIGURATIONS all
  COMMAND ${OPDOCK_TEST_PYTHON} -B -m pytest -q -s -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_injection.py)
set_tests_properties(faults-all PROPERTIES
  ENVIRONMENT "OPDOCK_BUILD_DIR=${PROJECT_BINARY_DIR};OPDOCK_EVERY_FAULT=1" TIMEOUT 3600)
opdock_add_pytest(limits test_limits.py)
opdock_add_test(cancellation SOURCES cancellation_test.cpp LIBRARIES opdock_mock_devices PLUGINS opdock-cpu)
