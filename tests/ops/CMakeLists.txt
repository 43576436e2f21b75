opdock_add_test(ops
  SOURCES decompositions_test.cpp rules_test.cpp
  LIBRARIES opdock_mock_devices opdock_test_arrays)
