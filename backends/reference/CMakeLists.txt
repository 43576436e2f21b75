file(GLOB sources CONFIGURE_DEPENDS *.cpp)
opdock_add_backend(reference KERNELS kernels.json SOURCES ${sources})
target_compile_definitions(opdock-reference PRIVATE OPDOCK_VERSION="${PROJECT_VERSION}")
opdock_mend_trigonometry(opdock-reference)
# As one unit, an edit of a kernel would take over 20 seconds to build.
opdock_compile_in_units(opdock-reference AT_MOST 7)
