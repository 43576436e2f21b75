# Lets a cross build do without packages for its target. Each library that opdock needs can be used
# from its headers alone, and those of the build machine serve for any target.

set(OPDOCK_BORROW_HEADERS "" CACHE PATH
  "Take the libraries from the headers in this folder, such as /usr/include, and not from packages")
if(NOT OPDOCK_BORROW_HEADERS)
  return()
endif()

# The folder also holds the build machine's C library, which the compiler must not see.
set(borrowed ${PROJECT_BINARY_DIR}/borrowed-headers)
file(MAKE_DIRECTORY ${borrowed})
foreach(folder CLI boost fmt hwy nlohmann protozero tao)
  if(IS_DIRECTORY ${OPDOCK_BORROW_HEADERS}/${folder})
    file(CREATE_LINK ${OPDOCK_BORROW_HEADERS}/${folder} ${borrowed}/${folder} SYMBOLIC)
  endif()
endforeach()
file(CREATE_LINK ${OPDOCK_BORROW_HEADERS}/xxhash.h ${borrowed}/xxhash.h SYMBOLIC)
list(APPEND CMAKE_FIND_ROOT_PATH ${borrowed})
list(APPEND CMAKE_INCLUDE_PATH ${borrowed})

# Makes find_package(<package>) offer the target, if the folder is there.
function(_opdock_borrow package folder target)
  if(NOT IS_DIRECTORY ${borrowed}/${folder})
    return()
  endif()
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${borrowed})
  target_compile_definitions(${target} INTERFACE ${ARGN})
  file(TOUCH ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${package}Config.cmake)
  file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${package}ConfigVersion.cmake
    "set(PACKAGE_VERSION borrowed)\nset(PACKAGE_VERSION_COMPATIBLE TRUE)\n")
endfunction()

_opdock_borrow(Boost boost Boost::headers BOOST_ALL_NO_LIB)
_opdock_borrow(CLI11 CLI CLI11::CLI11)
# FMT_API marks what is otherwise in fmt's library. Without this, g++ copies all of it into each
# function with `gnu::flatten`, which takes minutes.
_opdock_borrow(fmt fmt fmt::fmt FMT_HEADER_ONLY=1 "$<$<CXX_COMPILER_ID:GNU>:FMT_API=__attribute__((noinline))>")
_opdock_borrow(hwy hwy hwy::hwy HWY_IS_DEBUG_BUILD=0)
_opdock_borrow(nlohmann_json nlohmann nlohmann_json::nlohmann_json)
