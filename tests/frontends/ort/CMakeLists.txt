opdock_add_pytest(ort .)
set_tests_properties(ort PROPERTIES COST 40)

# The same on the oldest release that the provider serves, which ./dev test installs.
set(oldest ${PROJECT_SOURCE_DIR}/build/onnxruntime/oldest)
if(EXISTS ${oldest})
  opdock_add_pytest(ort-oldest .)
  set_property(TEST ort-oldest APPEND PROPERTY ENVIRONMENT PYTHONPATH=${oldest})
endif()
