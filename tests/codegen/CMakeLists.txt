# A vendor's plugin, and its callers in C99 and C++, built from what the generator writes.
set(schemas acme/echo.json acme/plain.json)
opdock_generate_operators(echoing_generated DOMAIN acme SCHEMAS ${schemas})
opdock_add_backend(echoing
  FOLDER ${CMAKE_CURRENT_BINARY_DIR}/plugins
  SOURCES acme/plugin.cpp ${echoing_generated_DEFINITIONS})
opdock_generate_kernels(opdock-echoing MANIFEST acme/kernels.json SCHEMAS ${schemas})
target_link_libraries(opdock-echoing PRIVATE echoing_generated opdock_generated)
opdock_compile_quickly(opdock-echoing)

opdock_add_test(codegen-vendor
  SOURCES vendor_test.cpp c_caller.c LIBRARIES echoing_generated PLUGINS opdock-echoing)
target_compile_definitions(test-codegen-vendor PRIVATE ACME_FOLDER="$<TARGET_FILE_DIR:opdock-echoing>")

opdock_add_pytest(codegen .)
