# What every target needs on Windows. docs/windows.md gives the reasons at more length.

# opdock_add_manifest(<program>)
# Makes its arguments, its environment and the C library's paths UTF-8.
function(opdock_add_manifest target)
  set(manifest ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/windows/program.manifest)
  if(MSVC)
    target_sources(${target} PRIVATE ${manifest})
  elseif(WIN32)
    # The first resource, of the type RT_MANIFEST.
    file(CONFIGURE OUTPUT manifest.rc CONTENT "1 24 \"@manifest@\"\n" @ONLY)
    set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/manifest.rc PROPERTY OBJECT_DEPENDS ${manifest})
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/manifest.rc)
  endif()
endfunction()

# opdock_mend_trigonometry(<backend>)
function(opdock_mend_trigonometry target)
  if(MINGW)
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/windows/trigonometry.c)
    target_link_options(${target} PRIVATE LINKER:--wrap=sin,--wrap=cos,--wrap=sinf,--wrap=cosf)
  endif()
endfunction()

if(NOT WIN32)
  return()
endif()

add_compile_definitions(NOMINMAX=1 WIN32_LEAN_AND_MEAN _CRT_SECURE_NO_WARNINGS)
# Else the library and the command would both write opdock.pdb.
set(CMAKE_SHARED_LIBRARY_PREFIX lib)

if(MSVC)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:/bigobj;/utf-8;/Zc:preprocessor>")
elseif(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # g++ aligns this system's stack to 16 bytes, and yet spills AVX registers with aligned moves.
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wa,-mbig-obj,-muse-unaligned-vector-move>")

  # The compiler's own DLLs go beside the programs, so that these run without it on PATH.
  cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH compiler_folder)
  foreach(name libgcc_s_seh-1 libgomp-1 libstdc++-6 libwinpthread-1)
    string(MAKE_C_IDENTIFIER OPDOCK_DLL_${name} file)
    find_file(${file} ${name}.dll PATHS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} ${compiler_folder}
      NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
    mark_as_advanced(${file})
    if(${file})
      file(COPY ${${file}} DESTINATION ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} FOLLOW_SYMLINK_CHAIN)
      install(PROGRAMS ${${file}} DESTINATION bin)
    endif()
  endforeach()
endif()
