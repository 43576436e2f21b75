find_package(Threads REQUIRED)

opdock_add_test(core
  SOURCES call_test.cpp constant_test.cpp memory_test.cpp plan_test.cpp route_test.cpp tensor_test.cpp
  LIBRARIES opdock_mock_devices Threads::Threads)
opdock_add_test(extensions SOURCES graph_test.cpp interop_test.cpp peer_copy_test.cpp LIBRARIES opdock_mock_devices Threads::Threads)
opdock_add_test(process SOURCES process_test.cpp LIBRARIES opdock_mock_devices Threads::Threads)
