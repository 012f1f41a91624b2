find_package(CLI11 2 REQUIRED)

# Runs at every build, since a commit changes no file that the build depends on.
set(version_source ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(gemmscope_version
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${version_source} -P ${PROJECT_SOURCE_DIR}/cmake/version.cmake
  BYPRODUCTS ${version_source} COMMENT "Reading the commit" VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(gemmscope_bench STATIC ${sources} ${version_source})
add_dependencies(gemmscope_bench gemmscope_version)
set_source_files_properties(${version_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(gemmscope_bench PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(gemmscope_bench
  PUBLIC gemmscope_cases gemmscope_sources
  PRIVATE gemmscope_report gemmscope_cpu gemmscope_cuda CLI11::CLI11)
# CLI11 is slow to optimize, and runs once.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(gemmscope main.cpp)
target_link_libraries(gemmscope PRIVATE gemmscope_bench gemmscope_kernels)
