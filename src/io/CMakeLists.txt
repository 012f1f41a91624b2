find_package(nlohmann_json 3 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gemmscope_io STATIC ${sources})
target_link_libraries(gemmscope_io PUBLIC gemmscope_analysis PRIVATE nlohmann_json::nlohmann_json)
