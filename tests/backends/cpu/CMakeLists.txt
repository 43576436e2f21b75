find_package(Threads REQUIRED)

opdock_add_test(cpu
  SOURCES
    agreement.cpp coverage.cpp target_check.cpp
    attention_test.cpp decoding_test.cpp
    elementwise_test.cpp faults_test.cpp long_sums_test.cpp matrix_test.cpp memory_test.cpp
    movement_test.cpp normalization_test.cpp random_test.cpp
    order_test.cpp quantized_test.cpp recurrent_test.cpp reduction_test.cpp threads_test.cpp vision_test.cpp window_test.cpp
    det_test.cpp signal_test.cpp trees_test.cpp
    winograd_bound_test.cpp winograd_test.cpp
  LIBRARIES opdock_test_arrays nlohmann_json::nlohmann_json Threads::Threads
  PLUGINS opdock-cpu)
target_compile_definitions(test-cpu PRIVATE OPDOCK_CPU_MANIFEST="${PROJECT_SOURCE_DIR}/backends/cpu/kernels.json")

# One run for each compiled target. The plain test `cpu` takes the one that every machine has.
set_tests_properties(cpu PROPERTIES ENVIRONMENT OPDOCK_CPU_TARGET=baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  foreach(target avx2 avx512)
    add_test(NAME cpu-${target} COMMAND test-cpu)
    set_tests_properties(cpu-${target} PROPERTIES
      ENVIRONMENT OPDOCK_CPU_TARGET=${target} SKIP_RETURN_CODE 77)
    # Products of bytes take other loops on a processor without VNNI.
    add_test(NAME cpu-${target}-without-vnni COMMAND test-cpu --source-file=*quantized_test.cpp)
    set_tests_properties(cpu-${target}-without-vnni PROPERTIES
      ENVIRONMENT "OPDOCK_CPU_TARGET=${target};OPDOCK_CPU_DOT_PRODUCT=off" SKIP_RETURN_CODE 77)
  endforeach()
endif()

opdock_add_test(cpu-regions SOURCES chain_test.cpp PLUGINS opdock-cpu)
opdock_add_test(cpu-bad-target SOURCES bad_target_test.cpp PLUGINS opdock-cpu)
set_tests_properties(cpu-bad-target PROPERTIES ENVIRONMENT OPDOCK_CPU_TARGET=mmx)

# The best target gets a quick run. `ctest -C all` gives each target a full one.
add_test(NAME cpu-conform COMMAND opdock-command conform --device cpu --require primitives ${kit_options})
set_tests_properties(cpu-conform PROPERTIES COST 100)
foreach(target baseline avx2 best)
  add_test(NAME cpu-conform-full-${target} CONFIGURATIONS all
    COMMAND opdock-command conform --device cpu --require primitives --level full)
  set_tests_properties(cpu-conform-full-${target} PROPERTIES
    ENVIRONMENT OPDOCK_CPU_TARGET=$<$<NOT:$<STREQUAL:${target},best>>:${target}> TIMEOUT 3600)
endforeach()
opdock_add_ctypes_pytest(cpu-chains test_chains.py)
