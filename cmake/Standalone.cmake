# Builds a project that is written for the installed package within this tree too, so that the
# warnings and clang-tidy see it. Its find_package(opdock) finds the targets of this build.
include(CMakePackageConfigHelpers)

file(TOUCH ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/opdock-config.cmake)
write_basic_package_version_file(${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/opdock-config-version.cmake
  COMPATIBILITY SameMajorVersion)

# opdock_add_standalone(<folder>)
# What it makes stays in its own build folder, where no search for plugins looks, and is not installed.
function(opdock_add_standalone folder)
  unset(OPDOCK_PLUGIN_DIR)
  unset(CMAKE_RUNTIME_OUTPUT_DIRECTORY)
  cmake_path(GET folder FILENAME name)
  add_subdirectory(${folder} ${name} EXCLUDE_FROM_ALL)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  add_custom_target(standalone-${name} ALL)
  add_dependencies(standalone-${name} ${targets})
endfunction()
