if(TARGET opdock-torch AND OPDOCK_BACKEND_CPU)
  add_test(NAME torch
    COMMAND ${OPDOCK_TORCH_PYTHON} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
  # PyTorch is installed without bytecode. Keeping that of the modules in use saves seconds a process.
  set_tests_properties(torch PROPERTIES ENVIRONMENT
    "OPDOCK_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=;PYTHONPYCACHEPREFIX=${CMAKE_CURRENT_BINARY_DIR}/bytecode")
else()
  add_test(NAME torch COMMAND ${CMAKE_COMMAND} -E echo "skipped: needs PyTorch, the Python package and the cpu backend")
  set_tests_properties(torch PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endif()
