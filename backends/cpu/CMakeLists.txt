find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(hwy REQUIRED)
# Debian's CMake package of oneDNN needs OpenCL headers, which the library's CPU engine does not.
find_path(OPDOCK_ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(OPDOCK_ONEDNN_LIBRARY dnnl REQUIRED)

opdock_add_backend(cpu KERNELS kernels.json SOURCES
  plugin.cpp
  boxes/non_max_suppression.cpp
  boxes/roi_align.cpp
  elementwise/cast.cpp
  elementwise/elementwise.cpp
  elementwise/functor_kernels.cpp
  elementwise/scalar_loops.cpp
  layout/stage.cpp
  layout/strided_copy.cpp
  layout/tiling.cpp
  machine/memory.cpp
  machine/processor.cpp
  machine/target.cpp
  machine/threads.cpp
  matrix/matmul.cpp
  matrix/panel_product.cpp
  matrix/plain_product.cpp
  matrix/product_layout.cpp
  movement/boxes.cpp
  movement/copy.cpp
  movement/gather.cpp
  movement/iota.cpp
  movement/scatter.cpp
  normalization/normalization.cpp
  onednn/convolution.cpp
  onednn/primitive.cpp
  onednn/product.cpp
  onednn/versions.cpp
  order/keys.cpp
  order/search.cpp
  order/sort.cpp
  reduction/cumsum.cpp
  reduction/reducers.cpp
  reduction/reduction.cpp
  resampling/resize.cpp
  simd/copy_tile.cpp
  simd/folds.cpp
  simd/functor_loops.cpp
  simd/half_loops.cpp
  simd/normalize_rows.cpp
  simd/product_tile.cpp
  window/conv.cpp
  window/pool.cpp
  window/window.cpp)

target_include_directories(opdock-cpu SYSTEM PRIVATE ${OPDOCK_ONEDNN_INCLUDE_DIR})
target_link_libraries(opdock-cpu PRIVATE hwy::hwy OpenMP::OpenMP_CXX ${OPDOCK_ONEDNN_LIBRARY})
# Without contraction a functor rounds alike on every target; fused operations are spelt out.
target_compile_options(opdock-cpu PRIVATE
  $<$<CXX_COMPILER_ID:GNU,Clang>:-ffp-contract=off -fno-math-errno -fno-trapping-math>)
# Small units keep the rebuild after a kernel edit short. Each file of simd/ includes itself.
opdock_compile_in_units(opdock-cpu elementwise)
opdock_compile_in_units(opdock-cpu layout machine movement)
opdock_compile_in_units(opdock-cpu matrix normalization)
opdock_compile_in_units(opdock-cpu window)
opdock_compile_in_units(opdock-cpu boxes resampling)
opdock_compile_in_units(opdock-cpu onednn reduction)
set_source_files_properties(plugin.cpp PROPERTIES
  COMPILE_DEFINITIONS OPDOCK_CPU_VERSION="${PROJECT_VERSION}")
