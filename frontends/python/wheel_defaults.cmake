# The first values of a wheel's cache. Like `./dev run`, it builds cuda only where a GPU can use it.
execute_process(COMMAND nvidia-smi -L OUTPUT_VARIABLE cards ERROR_QUIET)
if(cards MATCHES "^GPU")
  set(OPDOCK_BACKEND_CUDA AUTO CACHE STRING "")
endif()
