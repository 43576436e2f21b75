# Read by `cpack` once for each kind of package.
if(CPACK_GENERATOR STREQUAL DEB)
  list(REMOVE_ITEM CPACK_COMPONENTS_ALL bundled)
  set(CPACK_COMPONENTS_GROUPING IGNORE)
  set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY OFF)
endif()
if(CPACK_OPDOCK_MISSING_NOTICES)
  list(JOIN CPACK_OPDOCK_MISSING_NOTICES ", " missing)
  message(WARNING "/usr/share/doc has no notice of ${missing}; if this build uses one of them, "
                  "add its notice to share/doc/opdock/notices before you pass the package on")
endif()
