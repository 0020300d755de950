# Defines argwall::argwall, the static library, and argwall::shared.
if(TARGET argwall::argwall)
  return()
endif()
get_filename_component(_argwall_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(argwall::argwall STATIC IMPORTED)
set_target_properties(argwall::argwall PROPERTIES
  IMPORTED_LOCATION "${_argwall_prefix}/lib/libargwall.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_argwall_prefix}/include"
  INTERFACE_LINK_LIBRARIES "pthread;${CMAKE_DL_LIBS};m")

add_library(argwall::shared SHARED IMPORTED)
set_target_properties(argwall::shared PROPERTIES
  IMPORTED_LOCATION "${_argwall_prefix}/lib/libargwall${CMAKE_SHARED_LIBRARY_SUFFIX}"
  IMPORTED_NO_SONAME TRUE
  INTERFACE_INCLUDE_DIRECTORIES "${_argwall_prefix}/include")
unset(_argwall_prefix)
