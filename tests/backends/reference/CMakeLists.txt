opdock_add_test(reference SOURCES known_elementwise.cpp known_structured.cpp known_values_test.cpp
  LIBRARIES opdock_test_arrays)
opdock_add_ctypes_pytest(reference-numpy against_numpy)
