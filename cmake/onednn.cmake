# Finds oneDNN 2.6 or later. Sets GEMMSCOPE_HAVE_ONEDNN and defines the target gemmscope::onednn.

set(GEMMSCOPE_HAVE_ONEDNN OFF)
if(NOT GEMMSCOPE_ONEDNN)
  return()
endif()

# Debian's package configuration demands OpenCL's headers, which the CPU engine does not need.
find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
find_library(ONEDNN_LIBRARY dnnl)
if(NOT ONEDNN_INCLUDE_DIR OR NOT ONEDNN_LIBRARY)
  message(STATUS "oneDNN was not found: building without the CPU back end")
  return()
endif()

file(READ ${ONEDNN_INCLUDE_DIR}/oneapi/dnnl/dnnl_version.h header)
string(REGEX MATCH "DNNL_VERSION_MAJOR +([0-9]+).*DNNL_VERSION_MINOR +([0-9]+)" match "${header}")
set(onednn_version ${CMAKE_MATCH_1}.${CMAKE_MATCH_2})
if(onednn_version VERSION_LESS 2.6)
  message(STATUS "oneDNN ${onednn_version} is older than 2.6: building without the CPU back end")
  return()
endif()

set(GEMMSCOPE_HAVE_ONEDNN ON)
add_library(gemmscope::onednn UNKNOWN IMPORTED)
set_target_properties(gemmscope::onednn PROPERTIES
  IMPORTED_LOCATION ${ONEDNN_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${ONEDNN_INCLUDE_DIR})
