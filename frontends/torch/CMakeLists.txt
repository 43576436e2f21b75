# The package `opdock_torch`. It is a project of its own for `pip install`, and else a part of
# opdock's, which builds it into python/opdock_torch/ if the tests have a PyTorch.
cmake_minimum_required(VERSION 3.25)
string(COMPARE EQUAL ${CMAKE_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR} is_wheel)
if(is_wheel)
  project(opdock-torch LANGUAGES CXX)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
  set(python ${Python_EXECUTABLE})
else()
  set(OPDOCK_TORCH_PYTHON ${PROJECT_SOURCE_DIR}/build/torch-venv/bin/python
    CACHE FILEPATH "A Python with the packages of frontends/torch/requirements.txt")
  if(NOT (OPDOCK_BUILD_TESTS AND LINUX AND TARGET opdock-python AND EXISTS ${OPDOCK_TORCH_PYTHON}))
    return()
  endif()
  set(python ${OPDOCK_TORCH_PYTHON})
  # An installation that was cut short must not stop the rest from being built.
  execute_process(COMMAND ${python} -c "import importlib.metadata as m; m.version('torch')"
    RESULT_VARIABLE lacks_torch ERROR_QUIET)
  if(lacks_torch)
    message(STATUS "the PyTorch bridge was not built: ${python} has no PyTorch")
    return()
  endif()
endif()

# Sets <package>_folder. It does not import the package, which would take seconds for PyTorch.
function(find_python_package package)
  execute_process(
    COMMAND ${python} -c "import importlib.util as u; print(u.find_spec('${package}').submodule_search_locations[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT folder)
    message(FATAL_ERROR "${python} has no package `${package}`. Install it first, and give pip "
                        "--no-build-isolation, so that the bridge is compiled against that one.")
  endif()
  set(${package}_folder ${folder} PARENT_SCOPE)
endfunction()

find_python_package(torch)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${torch_folder}/version.py)
file(STRINGS ${torch_folder}/version.py torch_version REGEX "^__version__")
string(REGEX REPLACE ".*['\"](.+)['\"].*" "\\1" torch_version "${torch_version}")
if(is_wheel)
  find_python_package(opdock)
  find_package(opdock REQUIRED CONFIG PATHS ${opdock_folder} NO_DEFAULT_PATH)
endif()

file(GLOB sources CONFIGURE_DEPENDS csrc/*.cpp)
add_library(opdock-torch MODULE ${sources})
target_compile_features(opdock-torch PRIVATE cxx_std_20)
# The macro keeps out the header with all of PyTorch's operators, which is the slowest to compile.
target_compile_definitions(opdock-torch PRIVATE TORCH_ASSERT_ONLY_METHOD_OPERATORS AT_PER_OPERATOR_HEADERS)
target_include_directories(opdock-torch SYSTEM PRIVATE ${torch_folder}/include)
# Python has loaded all three before it loads this library, so it needs no path to them.
target_link_libraries(opdock-torch PRIVATE
  opdock::opdock ${torch_folder}/lib/libc10.so ${torch_folder}/lib/libtorch_cpu.so)
set_target_properties(opdock-torch PROPERTIES
  OUTPUT_NAME opdock_torch CXX_VISIBILITY_PRESET hidden SKIP_BUILD_RPATH ON)

if(is_wheel)
  set_target_properties(opdock-torch PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  set(package ${PROJECT_BINARY_DIR})
  install(TARGETS opdock-torch DESTINATION opdock_torch)
  install(FILES ${package}/torch-version.txt DESTINATION opdock_torch)
else()
  opdock_compile_in_units(opdock-torch)
  set(package ${PROJECT_BINARY_DIR}/python/opdock_torch)
  set_target_properties(opdock-torch PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package})
  file(GLOB files CONFIGURE_DEPENDS opdock_torch/*)
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
  endforeach()
  # torch.compile finds its backends by the entry points of installed packages.
  set(metadata ${package}-${PROJECT_VERSION}.dist-info)
  file(CONFIGURE OUTPUT ${metadata}/METADATA CONTENT "Name: opdock-torch\nVersion: ${PROJECT_VERSION}\n")
  file(CONFIGURE OUTPUT ${metadata}/entry_points.txt
    CONTENT "[torch_dynamo_backends]\nopdock = opdock_torch._compile:backend\n")
endif()
file(CONFIGURE OUTPUT ${package}/torch-version.txt CONTENT "${torch_version}")
