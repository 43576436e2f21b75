# What `cmake --install` copies; opdock_add_backend() adds the plugins. The prefix is laid out like
# the build folder and names no absolute path of its own, so it can be moved.
include(CMakePackageConfigHelpers)

set(package_folder lib/cmake/opdock)
set(origin $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)

# Installs a target, which find_package(opdock) then offers as opdock::<name>.
function(opdock_install target name)
  if(NOT TARGET ${target})
    return()
  endif()
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL INTERFACE_LIBRARY)
    # One run path serves both places. To swap one for another CMake would pad the first with empty
    # entries, which mean the working directory.
    set_target_properties(${target} PROPERTIES
      INSTALL_RPATH "${origin}/../lib;${origin}/../lib/opdock-bundled"
      INSTALL_RPATH_USE_LINK_PATH ON
      BUILD_WITH_INSTALL_RPATH ON)
  endif()
  install(TARGETS ${target} EXPORT opdock
    RUNTIME DESTINATION bin LIBRARY DESTINATION lib ARCHIVE DESTINATION lib INCLUDES DESTINATION include)
endfunction()

opdock_install(opdock opdock)
opdock_install(opdock-command command)
opdock_install(opdock-gen gen)
opdock_install(opdock-hipify hipify)
opdock_install(opdock-onnx onnx)
opdock_install(opdock_functors functors)
opdock_install(opdock_generated generated)
opdock_install(opdock_hip_compat hip_compat)
opdock_install(opdock_plugin_api plugin_api)
opdock_install(opdock_runtime_api runtime_api)

set_target_properties(opdock-probe PROPERTIES
  INSTALL_RPATH "${origin}/..;${origin}/../opdock-bundled" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS opdock-probe RUNTIME DESTINATION $<IF:$<PLATFORM_ID:Windows>,bin,lib>/opdock)

# opdock_offer_library(<target> <description> <pkg-config packages that it needs>)
function(opdock_offer_library name description requires)
  if(NOT TARGET ${name})
    return()
  endif()
  # A wheel holds no links, so its libraries have one name each.
  if(NOT SKBUILD)
    set(header ${PROJECT_SOURCE_DIR}/plugin_api/include/opdock/abi/types.h)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
    file(STRINGS ${header} line REGEX "^#define OD_ABI_MAJOR ")
    string(REGEX MATCH "[0-9]+$" major ${line})
    set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${major})
  endif()
  configure_file(cmake/library.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endfunction()

opdock_offer_library(opdock "Operator runtime whose devices are plugins" "")
opdock_offer_library(opdock-onnx "Runs ONNX models on opdock" opdock)

foreach(backend IN ITEMS cpu reference ${OPDOCK_GPU_BACKENDS})
  if(NOT TARGET opdock-${backend})
    continue()
  endif()
  set_target_properties(opdock-${backend} PROPERTIES
    INSTALL_RPATH ${origin}/../opdock-bundled BUILD_WITH_INSTALL_RPATH ON)
  # Whoever links the library in a larger project needs the plugins too.
  if(NOT PROJECT_IS_TOP_LEVEL)
    add_dependencies(opdock opdock-${backend})
  endif()
endforeach()
if(NOT PROJECT_IS_TOP_LEVEL)
  # And the probe, which links the library itself, so only its other users can wait for it.
  add_library(opdock_probe_first INTERFACE)
  add_dependencies(opdock_probe_first opdock-probe)
  target_link_libraries(opdock INTERFACE
    $<BUILD_INTERFACE:$<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:NAME>,opdock-probe>>:opdock_probe_first>>)
endif()
if(LINUX AND TARGET opdock-cpu)
  # The older kind of run path also serves the libraries that a bundled one needs.
  target_link_options(opdock-cpu PRIVATE LINKER:--disable-new-dtags)
endif()

install(DIRECTORY
  core/include/ frontends/onnx/include/ ops/functors/include/ ops/include/ plugin_api/include/
  ${PROJECT_BINARY_DIR}/ops/include/
  DESTINATION include
  PATTERN *.cpp EXCLUDE PATTERN *.md EXCLUDE)
install(DIRECTORY codegen/hipify/compat/ DESTINATION include/opdock/hip)
install(DIRECTORY ops/schemas DESTINATION share/opdock)
install(FILES codegen/operators.schema.json DESTINATION share/opdock)
install(DIRECTORY docs/ samples DESTINATION share/doc/opdock PATTERN build EXCLUDE)
install(FILES tools/conform/onnx-known-failures.json tools/conform/write_onnx_cases.py
  DESTINATION share/opdock)
install(FILES ${PROJECT_BINARY_DIR}/ops/include/opdock/generated/operators.md DESTINATION share/doc/opdock)

install(EXPORT opdock NAMESPACE opdock:: FILE opdock-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(opdock-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  cmake/Generate.cmake cmake/Hipify.cmake cmake/Plugin.cmake cmake/Symbols.cmake cmake/opdock-config.cmake
  ${PROJECT_BINARY_DIR}/opdock-config-version.cmake
  DESTINATION ${package_folder})

include(Notices)
if(PROJECT_IS_TOP_LEVEL AND LINUX AND NOT CMAKE_CROSSCOMPILING AND NOT SKBUILD)
  include(Package)
endif()
