# Installs the licence, and the notices of the dependencies as their Debian packages have them.

# opdock_install_notices(<component> <folder under share/doc> <Debian package>...)
function(opdock_install_notices component folder)
  set(folder share/doc/${folder})
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE.md
    DESTINATION ${folder} COMPONENT ${component})
  foreach(package IN LISTS ARGN)
    # The name may be a pattern, since some hold a version.
    file(GLOB notices /usr/share/doc/${package}/copyright)
    if(notices)
      list(GET notices -1 notice)
      string(REGEX REPLACE "\\*|-dev$" "" name ${package})
      install(FILES ${notice} DESTINATION ${folder}/notices RENAME ${name}.txt COMPONENT ${component})
    else()
      set_property(GLOBAL APPEND PROPERTY OPDOCK_MISSING_NOTICES ${package})
    endif()
  endforeach()
  # GCC's notice points to it.
  install(FILES /usr/share/common-licenses/GPL-3 DESTINATION ${folder}/notices RENAME GPL-3.txt
    COMPONENT ${component} OPTIONAL)
endfunction()

set(of_every_part libfmt-dev libgcc-s1)
opdock_install_notices(main opdock ${of_every_part}
  libboost1*-dev libcli11-dev libdnnl-dev libhwy-dev libminizip-dev libprotozero-dev libxxhash-dev
  nlohmann-json3-dev ocl-icd-libopencl1 tao-json-dev zlib1g-dev)
set(of_cuda "")
set(of_hip libamdhip64-dev)
set(of_gpusim libboost-context1*-dev)
foreach(backend IN LISTS OPDOCK_GPU_BACKENDS)
  opdock_install_notices(${backend} opdock-${backend} ${of_every_part} ${of_${backend}})
endforeach()
if(cuda IN_LIST OPDOCK_GPU_BACKENDS)
  cmake_path(GET CMAKE_CUDA_COMPILER PARENT_PATH toolkit)
  install(FILES ${toolkit}/../EULA.txt DESTINATION share/doc/opdock-cuda/notices RENAME cuda.txt
    COMPONENT cuda OPTIONAL)
endif()
