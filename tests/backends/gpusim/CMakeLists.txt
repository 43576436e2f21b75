add_executable(test-gpusim)
opdock_simulate(test-gpusim ROOT . FILES
  faults_test.cu fixtures.cuh memory_test.cu streams_test.cu threads_test.cu)
target_link_libraries(test-gpusim PRIVATE opdock_test_main)
opdock_compile_quickly(test-gpusim)
add_test(NAME gpusim COMMAND test-gpusim)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[a-z,]*address")
  add_executable(test-gpusim-overflow)
  opdock_simulate(test-gpusim-overflow ROOT . FILES overflow.cu)
  add_test(NAME gpusim-overflow COMMAND test-gpusim-overflow)
  set_tests_properties(gpusim-overflow PROPERTIES
    PASS_REGULAR_EXPRESSION "AddressSanitizer: use-after-poison.*READ of size 4.*read_one_too_far")
endif()

opdock_add_test(gpusim-kernels SOURCES chain_test.cpp launches_test.cpp products_test.cpp walk_test.cpp
  paths/attention_test.cpp paths/blocks_test.cpp paths/large_sizes_test.cpp paths/movement_test.cpp
  paths/plain_products_test.cpp paths/reduction_test.cpp paths/selection_test.cpp paths/window_test.cpp
  LIBRARIES opdock_test_arrays PLUGINS opdock-gpusim)
target_include_directories(test-gpusim-kernels PRIVATE
  ${PROJECT_SOURCE_DIR}/backends/cuda ${PROJECT_SOURCE_DIR}/backends/gpusim/include)
opdock_add_test(gpusim-imports SOURCES imports_test.cpp PLUGINS opdock-gpusim)
add_test(NAME gpusim-kernels-descending COMMAND test-gpusim-kernels "--test-case-exclude=*largest grid*")
set_tests_properties(gpusim-kernels-descending PROPERTIES ENVIRONMENT OPDOCK_GPUSIM_ORDER=descending)

# These are slow too. They exchange nothing within a warp, or only in code that other cases run.
foreach(cases dequantize_blocks rotary scaled_matmul quantized_matmul block_matmul/*f16/* attention/bf16/*)
  list(APPEND without_large_cases --without ${cases})
endforeach()

# Each width meets one order of threads in the kit, and the other in the demo's model.
set(widths 32 64)
set(orders ascending descending)
foreach(device RANGE 1)
  list(GET widths ${device} width)
  list(GET orders ${device} order)
  set(kit opdock-command conform --device gpusim:${device} ${kit_options})
  if(width EQUAL 32)
    add_test(NAME gpusim-conform-${width} COMMAND ${kit} --require primitives)
  else()
    # The kernels of chains and of suppression do not look at the width. These dtypes run the
    # same templates as others of their size.
    add_test(NAME gpusim-conform-${width} COMMAND ${kit} ${without_large_cases}
      --without */*/region/* --without non_max_suppression/*/*/huge
      --without */bf16/* --without */u16/* --without */u32/* --without */u64/*)
    add_test(NAME gpusim-conform-full-width-${width} CONFIGURATIONS all COMMAND ${kit} --require primitives)
    set_tests_properties(gpusim-conform-full-width-${width} PROPERTIES TIMEOUT 3600)
  endif()
  set_tests_properties(gpusim-conform-${width} PROPERTIES COST 300 ENVIRONMENT OPDOCK_GPUSIM_ORDER=${order})
endforeach()

set(kit opdock-command conform --device gpusim --jobs 1 --case fused_matmul --case fused_conv* --case conv/*/kernel/small
  --case int_matmul/*/kernel/packing)
add_test(NAME gpusim-library-fusion COMMAND ${kit} --without */*/*/layers --without */*/*/vocabulary --without */*/*/tails)
add_test(NAME gpusim-conform-full-library-fusion CONFIGURATIONS all COMMAND ${kit})
set_tests_properties(gpusim-library-fusion gpusim-conform-full-library-fusion PROPERTIES ENVIRONMENT OPDOCK_FAST_PATHS=always)

opdock_add_test(gpusim-library-formats SOURCES library_formats_test.cpp library_integers_test.cpp
  LIBRARIES opdock_test_arrays PLUGINS opdock-gpusim)
opdock_add_test(gpusim-library-attention SOURCES library_attention_test.cpp LIBRARIES opdock_test_arrays PLUGINS opdock-gpusim)
set_tests_properties(gpusim-library-formats gpusim-library-attention PROPERTIES ENVIRONMENT OPDOCK_FAST_PATHS=always)

opdock_add_pytest(gpusim-plugin test_gpusim_plugin.py)
# A library built with a sanitizer does not load into a plain Python.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  opdock_add_pytest(gpu-check test_gpu_check.py)
endif()
