find_package(benchmark 1.7 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gemmscope_study STATIC ${sources})
target_link_libraries(gemmscope_study PUBLIC gemmscope_io
                                      PRIVATE benchmark::benchmark nlohmann_json::nlohmann_json)
