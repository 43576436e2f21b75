opdock_add_backend(reference
  KERNELS kernels.json
  SOURCES elements.cpp elementwise.cpp matrix.cpp movement.cpp normalization.cpp plugin.cpp
          reduction.cpp window.cpp)
target_compile_definitions(opdock-reference PRIVATE OPDOCK_VERSION="${PROJECT_VERSION}")
