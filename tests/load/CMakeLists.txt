find_package(Threads REQUIRED)

opdock_add_test(sharing SOURCES sharing_test.cpp
  LIBRARIES opdock_mock_devices opdock_model_writer Threads::Threads PLUGINS opdock-cpu)
opdock_add_test(endurance SOURCES endurance_test.cpp LIBRARIES opdock_model_writer PLUGINS opdock-cpu)
set_tests_properties(endurance PROPERTIES SKIP_RETURN_CODE 77)
