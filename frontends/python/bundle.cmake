# The last step of a wheel's installation. It copies in the libraries that a system may lack, under
# names of their own: the loader takes any loaded library of the same name for the one wanted, and
# PyTorch brings another libgomp.so.1.
cmake_policy(VERSION 3.25)
set(prefix $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})

file(GLOB binaries ${prefix}/bin/* ${prefix}/*.so ${prefix}/lib/*.so* ${prefix}/lib/opdock*/*.so)
# What a GPU plugin needs belongs with its driver.
set(portable ${binaries})
list(FILTER portable EXCLUDE REGEX "/opdock-(cuda|hip)\\.so$")
file(GET_RUNTIME_DEPENDENCIES MODULES ${portable}
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|mvec|pthread|rt|stdc\\+\\+)\\.so" "^libopdock")

set(old_names "")
set(replacements "")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME old)
  string(REGEX REPLACE "\\.so" "-opdock.so" new ${old})
  message(STATUS "Bundling ${library} as ${new}")
  file(REAL_PATH ${library} original)
  file(COPY_FILE ${original} ${prefix}/lib/${new})
  execute_process(COMMAND ${patchelf} --set-soname ${new} ${prefix}/lib/${new} COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND binaries ${prefix}/lib/${new})
  list(APPEND old_names ${old})
  list(APPEND replacements --replace-needed ${old} ${new})
endforeach()

foreach(binary IN LISTS binaries)
  execute_process(COMMAND ${patchelf} --print-needed ${binary} OUTPUT_VARIABLE needed COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" needed "${needed}")
  set(others ${needed})
  list(REMOVE_ITEM others ${old_names} "")
  list(REMOVE_ITEM needed ${others} "")
  if(NOT needed)
    continue()
  endif()
  cmake_path(GET binary PARENT_PATH folder)
  file(RELATIVE_PATH to_lib ${folder} ${prefix}/lib)
  execute_process(COMMAND ${patchelf} ${replacements} ${binary} COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${patchelf} --add-rpath $ORIGIN/${to_lib} ${binary} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
