find_package(OpenMP COMPONENTS CXX)
find_package(hwy QUIET)
if(NOT OpenMP_CXX_FOUND OR NOT hwy_FOUND)
  message(FATAL_ERROR "The cpu backend needs Highway and OpenMP; install them (Debian: libhwy-dev, and "
                      "libomp-dev for clang), or set OPDOCK_BACKEND_CPU to OFF")
endif()

set(OPDOCK_CPU_ONEDNN AUTO CACHE STRING "Whether the cpu backend uses oneDNN: AUTO, ON or OFF")
set_property(CACHE OPDOCK_CPU_ONEDNN PROPERTY STRINGS AUTO ON OFF)
set(has_onednn OFF)
if(OPDOCK_CPU_ONEDNN)
  # Debian's CMake package of oneDNN needs OpenCL headers, which the library's CPU engine does not.
  find_path(OPDOCK_ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
  find_library(OPDOCK_ONEDNN_LIBRARY dnnl)
  if(OPDOCK_ONEDNN_INCLUDE_DIR AND OPDOCK_ONEDNN_LIBRARY)
    set(has_onednn ON)
  elseif(OPDOCK_CPU_ONEDNN STREQUAL "AUTO")
    message(STATUS "oneDNN was not found, so the cpu backend uses only its own kernels")
  else()
    message(FATAL_ERROR "oneDNN was not found; install it (Debian: libdnnl-dev), or set OPDOCK_CPU_ONEDNN to AUTO or OFF")
  endif()
endif()
if(has_onednn)
  set(onednn_sources onednn/convolution.cpp onednn/primitive.cpp onednn/versions.cpp)
else()
  set(onednn_sources onednn/absent.cpp)
endif()

opdock_add_backend(cpu KERNELS kernels.json SOURCES
  plugin.cpp
  attention/attention_worker.cpp
  attention/attention.cpp
  attention/decoding.cpp
  attention/rotary.cpp
  boxes/non_max_suppression.cpp
  boxes/roi_align.cpp
  chains/chain.cpp
  chains/claims.cpp
  chains/chain_steps.cpp
  chains/chain_sum.cpp
  convolution/conv.cpp
  convolution/conv_layout.cpp
  convolution/direct_outputs.cpp
  convolution/padded_input.cpp
  convolution/planar_product.cpp
  convolution/weight_gradient.cpp
  convolution/winograd.cpp
  convolution/winograd_tiles.cpp
  elementwise/cast.cpp
  elementwise/elementwise.cpp
  elementwise/functor_kernels.cpp
  elementwise/optimizer_steps.cpp
  elementwise/scalar_loops.cpp
  layout/stage.cpp
  layout/strided_copy.cpp
  layout/tiling.cpp
  machine/memory.cpp
  machine/phases.cpp
  machine/processor.cpp
  machine/target.cpp
  machine/threads.cpp
  matrix/det.cpp
  matrix/epilogue_product.cpp
  matrix/long_sums.cpp
  matrix/matmul.cpp
  matrix/panel_product.cpp
  matrix/panels.cpp
  matrix/passes.cpp
  matrix/plain_product.cpp
  matrix/product_layout.cpp
  matrix/unpacked_product.cpp
  movement/concat_and_pad.cpp
  movement/copy.cpp
  movement/extend.cpp
  movement/gather.cpp
  movement/iota.cpp
  movement/scatter.cpp
  normalization/group_norm.cpp
  normalization/normalization.cpp
  ${onednn_sources}
  order/keys.cpp
  order/nonzero.cpp
  order/search.cpp
  order/sort.cpp
  quantized/compressed_product.cpp
  quantized/conversions.cpp
  quantized/integer_depthwise.cpp
  quantized/integer_epilogue.cpp
  quantized/integer_gemm.cpp
  quantized/integer_kernels.cpp
  quantized/integer_panels.cpp
  quantized/packed_operands.cpp
  quantized/patches.cpp
  random/random.cpp
  recurrent/gate_weights.cpp
  recurrent/layer.cpp
  recurrent/recurrent.cpp
  recurrent/sample_group.cpp
  recurrent/schedule.cpp
  reduction/prod.cpp
  reduction/reducers.cpp
  reduction/reduction.cpp
  reduction/scan.cpp
  resampling/grid_sample.cpp
  resampling/resize.cpp
  signal/dft.cpp
  signal/fourier_plan.cpp
  simd/attention_loops.cpp
  simd/decoding_loops.cpp
  simd/blend_lines.cpp
  simd/block_tile.cpp
  simd/cast_loops.cpp
  simd/copy_tile.cpp
  simd/elimination.cpp
  simd/expanding_tile.cpp
  simd/folds.cpp
  simd/fourier_passes.cpp
  simd/functor_loops.cpp
  simd/fused_loops.cpp
  simd/half_loops.cpp
  simd/integer_tile.cpp
  simd/normalize_rows.cpp
  simd/quantize_loops.cpp
  simd/epilogue.cpp
  simd/plain_tile.cpp
  simd/pool_lines.cpp
  simd/product_tile.cpp
  simd/product_unpacked.cpp
  simd/recurrent_gates.cpp
  simd/recurrent_product.cpp
  simd/scan_loops.cpp
  simd/winograd_loops.cpp
  window/argmax_pool.cpp
  window/line_pool.cpp
  trees/packed_trees.cpp
  trees/tree_ensemble.cpp
  window/pool.cpp
  window/pool_boxes.cpp
  window/pool_overflow.cpp
  window/window.cpp)

target_link_libraries(opdock-cpu PRIVATE hwy::hwy OpenMP::OpenMP_CXX)
if(has_onednn)
  target_include_directories(opdock-cpu SYSTEM PRIVATE ${OPDOCK_ONEDNN_INCLUDE_DIR})
  target_link_libraries(opdock-cpu PRIVATE ${OPDOCK_ONEDNN_LIBRARY})
endif()
# Without contraction a functor rounds alike on every target; fused operations are spelt out.
target_compile_options(opdock-cpu PRIVATE
  $<$<CXX_COMPILER_ID:GNU,Clang>:-ffp-contract=off -fno-math-errno -fno-trapping-math>)
# These passes of g++ reorder the unrolled loop of a tile, which then spills its sums.
set_source_files_properties(simd/product_tile.cpp PROPERTIES COMPILE_OPTIONS
  "$<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter;-fno-tree-sink;-fno-schedule-insns2>")
if(MSVC)
  # Plain /openmp refuses `omp simd`.
  target_compile_options(opdock-cpu PRIVATE /openmp:experimental)
endif()
opdock_mend_trigonometry(opdock-cpu)
if(WIN32)
  # A definition of its own keeps it, with the macros of windows.h, out of the units.
  set_source_files_properties(machine/processor.cpp PROPERTIES COMPILE_DEFINITIONS NOGDI)
endif()
# Loading the library of Highway 1.0 takes 3 ms, in which it measures the clock. With this source
# nothing needs it, and the linker drops it.
if(OPDOCK_BORROW_HEADERS OR (CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND hwy_VERSION VERSION_LESS 1.0.4))
  target_sources(opdock-cpu PRIVATE machine/highway_library.cpp)
endif()
# Small units keep the rebuild after a kernel edit short. Each file of simd/ includes itself.
opdock_compile_in_units(opdock-cpu elementwise)
opdock_compile_in_units(opdock-cpu layout machine movement)
opdock_compile_in_units(opdock-cpu matrix normalization)
opdock_compile_in_units(opdock-cpu convolution)
opdock_compile_in_units(opdock-cpu window)
opdock_compile_in_units(opdock-cpu attention boxes resampling)
opdock_compile_in_units(opdock-cpu onednn reduction)
opdock_compile_in_units(opdock-cpu chains random)
opdock_compile_in_units(opdock-cpu quantized)
opdock_compile_in_units(opdock-cpu recurrent)
opdock_compile_in_units(opdock-cpu signal)
opdock_compile_in_units(opdock-cpu trees)
set_source_files_properties(plugin.cpp PROPERTIES
  COMPILE_DEFINITIONS OPDOCK_CPU_VERSION="${PROJECT_VERSION}")
