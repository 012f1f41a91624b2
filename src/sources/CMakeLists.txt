find_package(nlohmann_json 3 REQUIRED)
find_package(Iconv REQUIRED)  # Part of glibc.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gemmscope_sources STATIC ${sources})
target_link_libraries(gemmscope_sources
  PUBLIC gemmscope_core
  PRIVATE gemmscope_io nlohmann_json::nlohmann_json Iconv::Iconv)
