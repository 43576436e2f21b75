file(GLOB schemas CONFIGURE_DEPENDS schemas/*.json)
opdock_generate_operators(opdock_generated DOMAIN opdock SCHEMAS ${schemas})
set_target_properties(opdock_generated PROPERTIES OPDOCK_SCHEMAS "${schemas}")

add_library(opdock_functors INTERFACE)
target_include_directories(opdock_functors INTERFACE functors/include)

add_library(opdock INTERFACE)
add_library(opdock::opdock ALIAS opdock)
target_include_directories(opdock INTERFACE include ../core/include)
target_link_libraries(opdock INTERFACE opdock_generated)
