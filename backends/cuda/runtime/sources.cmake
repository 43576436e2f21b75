# The plugin around the kernels. A backend adds the definitions of platform.hpp.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH opdock_gpu_root)
list(APPEND OPDOCK_GPU_SOURCES ${opdock_gpu_root}/plugin.cpp)
foreach(file IN ITEMS
    cards.cpp cards.hpp
    copies.cpp copies.hpp
    counters.cpp counters.hpp
    device_scope.cpp device_scope.hpp
    errors.cpp errors.hpp
    graphs.cpp graphs.hpp
    interop.cpp interop.hpp
    launch.hpp
    options.cpp options.hpp
    other_users.cpp other_users.hpp
    pinned.cpp pinned.hpp
    platform.hpp
    profiler_range.cpp profiler_range.hpp
    scoped_kernel.cpp scoped_kernel.hpp
    streams.cpp streams.hpp)
  list(APPEND OPDOCK_GPU_SOURCES ${CMAKE_CURRENT_LIST_DIR}/${file})
endforeach()
