# The tool carries its tables and the compatibility header, so that it works wherever it is copied.
foreach(folder tables compat)
  set(root ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  file(GLOB_RECURSE files RELATIVE ${root} ${root}/*.json ${root}/*.h ${root}/*.hpp)
  foreach(file IN LISTS files)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${root}/${file})
    file(READ ${root}/${file} text)
    string(APPEND embedded_${folder} "\n{\"${file}\",")
    # MSVC takes no literal of more than 16,380 bytes, but joins several.
    string(LENGTH "${text}" length)
    foreach(start RANGE 0 ${length} 16000)
      string(SUBSTRING "${text}" ${start} 16000 piece)
      string(APPEND embedded_${folder} " R\"embedded(${piece})embedded\"")
    endforeach()
    string(APPEND embedded_${folder} "},")
  endforeach()
endforeach()
configure_file(embedded_files.hpp.in embedded_files.hpp @ONLY)

add_library(opdock_translator OBJECT
  conditionals.cpp
  files.cpp
  job.cpp
  launches.cpp
  overloads.cpp
  source.cpp
  tables.cpp
  to_hip.cpp
  to_sim.cpp
  tokens.cpp
  variable_arrays.cpp
  warp_width.cpp)
target_include_directories(opdock_translator INTERFACE .)
target_include_directories(opdock_translator SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(opdock_translator PUBLIC OPDOCK_VERSION="${PROJECT_VERSION}")
target_link_libraries(opdock_translator PUBLIC opdock_system PRIVATE nlohmann_json::nlohmann_json)
opdock_compile_in_units(opdock_translator)

add_executable(opdock-hipify main.cpp)
target_link_libraries(opdock-hipify PRIVATE opdock_translator CLI11::CLI11)
opdock_add_manifest(opdock-hipify)
add_executable(opdock::hipify ALIAS opdock-hipify)

add_library(opdock_hip_compat INTERFACE)
target_include_directories(opdock_hip_compat INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/compat> $<INSTALL_INTERFACE:include/opdock/hip>)
add_library(opdock::hip_compat ALIAS opdock_hip_compat)
