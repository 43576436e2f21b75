find_package(Threads REQUIRED)

opdock_add_test(core
  SOURCES call_test.cpp constant_test.cpp in_place_test.cpp memory_test.cpp plan_test.cpp route_test.cpp
    tensor_test.cpp
  LIBRARIES opdock_mock_devices Threads::Threads)
opdock_add_test(constants SOURCES changed_constant_test.cpp weight_test.cpp
  LIBRARIES opdock_mock_devices Threads::Threads)
if(OPDOCK_BACKEND_CPU)
  add_dependencies(test-constants opdock-cpu)
endif()
opdock_add_test(extensions SOURCES interop_test.cpp peer_copy_test.cpp replay_test.cpp storage_test.cpp
  LIBRARIES opdock_mock_devices Threads::Threads)
opdock_add_test(process SOURCES process_test.cpp LIBRARIES opdock_mock_devices Threads::Threads)
# A DLL does not see a program's operator new.
if(OPDOCK_BACKEND_CPU AND NOT WIN32)
  opdock_add_test(allocation SOURCES allocation_test.cpp PLUGINS opdock-cpu)
endif()
opdock_add_test(regions SOURCES region_test.cpp LIBRARIES opdock_mock_devices PLUGINS opdock-baking opdock-regional)
if(OPDOCK_BACKEND_CPU)
  opdock_add_test(graph SOURCES dump_test.cpp loop_test.cpp settings_test.cpp state_test.cpp
    LIBRARIES opdock_mock_devices Threads::Threads PLUGINS opdock-cpu opdock-regional)
endif()
